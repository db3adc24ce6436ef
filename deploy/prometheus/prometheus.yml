global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [rules.yml]

scrape_configs:
  - job_name: beckon-server
    dns_sd_configs: [{ names: [server], type: A, port: 8002 }]
  - job_name: beckon-gateway
    static_configs: [{ targets: ["gateway:8003"] }]
