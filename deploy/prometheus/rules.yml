groups:
  - name: beckon
    rules:
      # A camera stays on one stage, so a server is as full as its stages are on average.
      - record: instance:beckon_busy:ratio
        expr: avg without (stage) (rate(beckon_busy_seconds_total[1m]))

      - alert: BeckonCameraDown
        expr: max by (camera) (beckon_gateway_camera_up) == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Camera {{ $labels.camera }} is not being watched"
          runbook: docs/runbook.md#beckoncameradown

      - alert: BeckonFallingBehind
        expr: |
          sum by (camera) (rate(beckon_gateway_frames_shed_total[2m]))
            / sum by (camera) (rate(beckon_gateway_frames_sent_total[2m])) > 0.02
          or
          histogram_quantile(0.95, sum by (camera, le) (rate(beckon_gateway_delay_seconds_bucket[2m]))) > 0.5
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "Camera {{ $labels.camera }} is late, or is losing frames"
          runbook: docs/runbook.md#beckonfallingbehind

      - alert: BeckonNearCapacity
        expr: |
          max by (instance) (instance:beckon_busy:ratio) > 0.75
          or
          sum by (instance) (beckon_live_cameras) / sum by (instance) (beckon_camera_limit) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Server {{ $labels.instance }} is nearly full"
          runbook: docs/runbook.md#beckonnearcapacity

      - alert: BeckonOutputFailing
        expr: |
          min by (output) (beckon_gateway_output_up) == 0
          or
          sum by (output) (increase(beckon_gateway_deliveries_total{fate!="delivered"}[5m])) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Output {{ $labels.output }} is not taking events"
          runbook: docs/runbook.md#beckonoutputfailing

      - alert: BeckonUnusualEventRate
        expr: |
          sum by (camera, gesture) (increase(beckon_gateway_events_total[10m])) > 60
          unless
          sum by (camera, gesture) (increase(beckon_gateway_events_total[10m]))
            < 3 * sum by (camera, gesture) (max_over_time(increase(beckon_gateway_events_total[10m])[7d:10m] offset 1h))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Camera {{ $labels.camera }} sees far more of {{ $labels.gesture }} than it used to"
          runbook: docs/runbook.md#beckonunusualeventrate

      - alert: BeckonProcessDown
        expr: |
          max by (instance) (up{job=~".*beckon.*"}) == 0
          or max by (instance) (beckon_server_working) == 0
          or max by (instance) (increase(beckon_server_restarts_total[15m])) > 2
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is down, or keeps failing"
          runbook: docs/runbook.md#beckonprocessdown

      - alert: BeckonJournalFailing
        expr: max by (instance) (increase(beckon_gateway_journal_failures_total[10m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "Gateway {{ $labels.instance }} cannot write its journal"
          runbook: docs/runbook.md#beckonjournalfailing
