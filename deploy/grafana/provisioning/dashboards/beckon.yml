apiVersion: 1
providers:
  - { name: Beckon, folder: Beckon, type: file, options: { path: /dashboards } }
