# A whole venue on one machine. docs/deploy.md has the steps.
name: beckon

x-locked-down: &locked-down
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: { driver: local }

# As whoever owns site/, since only they may read its keys.
x-as-owner: &as-owner
  user: "${BECKON_USER:?set it to the output of: echo $(id -u):$(id -g)}"

x-beckon: &beckon
  <<: [*locked-down, *as-owner]
  image: beckon
  build: { context: .., dockerfile: deploy/Dockerfile, args: { EXTRAS: "${BECKON_EXTRAS:-}" } }
  init: true

services:
  server:
    <<: *beckon
    volumes: ["./site/certs/server:/certs:ro"]
    shm_size: 1gb
    mem_limit: "${BECKON_SERVER_MEMORY:-6g}"
    stop_grace_period: 20s
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8002/ready')"]
      interval: 10s
      start_period: 2m

  proxy:
    <<: [*locked-down, *as-owner]
    image: haproxy:2.6
    environment: { BECKON_CERTS: /certs, BECKON_SERVERS: server }
    volumes: ["./haproxy:/usr/local/etc/haproxy:ro", "./site/certs/server:/certs:ro"]
    networks: { default: { aliases: [beckon] } }
    ports: ["${BECKON_LISTEN:-127.0.0.1}:8001:8001"]

  gateway:
    <<: *beckon
    command: [watch, /venue/venue.yaml, "--metrics=0.0.0.0:8003"]
    # A folder, since an editor that replaces a file would break a mount of the file alone.
    volumes: ["./site/venue:/venue", "./site/certs/client:/certs:ro"]
    env_file: [{ path: site/secrets.env, required: false }]
    mem_limit: 2g
    ports: ["${BECKON_LISTEN:-127.0.0.1}:8470:8470"]

  prometheus:
    <<: *locked-down
    image: prom/prometheus:v2.53.0
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *locked-down
    image: grafana/grafana:11.6.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: "${GRAFANA_PASSWORD:?choose one}"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["${BECKON_LISTEN:-127.0.0.1}:3000:3000"]

volumes: { prometheus: {}, grafana: {} }
