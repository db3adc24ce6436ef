# promtool test rules rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 30s

tests:
  - name: BeckonCameraDown
    interval: 30s
    input_series:
      - series: 'beckon_gateway_camera_up{camera="door"}'
        values: 1 1 0x10
      - series: 'beckon_gateway_camera_up{camera="blinks"}'
        values: 1 1 1 1 1 0 0 1 1
    alert_rule_test:
      - { alertname: BeckonCameraDown, eval_time: 90s }
      - alertname: BeckonCameraDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, camera: door }
            exp_annotations:
              summary: Camera door is not being watched
              runbook: docs/runbook.md#beckoncameradown

  - name: BeckonFallingBehind
    interval: 30s
    input_series:
      - series: 'beckon_gateway_frames_sent_total{camera="door"}'
        values: 0+900x20
      - series: 'beckon_gateway_frames_shed_total{camera="door"}'
        values: 0+90x20
      - series: 'beckon_gateway_frames_sent_total{camera="fine"}'
        values: 0+900x20
      - series: 'beckon_gateway_frames_shed_total{camera="fine"}'
        values: 0+1x20
      - series: 'beckon_gateway_delay_seconds_bucket{camera="late",le="0.5"}'
        values: 0+100x20
      - series: 'beckon_gateway_delay_seconds_bucket{camera="late",le="1.0"}'
        values: 0+400x20
      - series: 'beckon_gateway_delay_seconds_bucket{camera="late",le="+Inf"}'
        values: 0+400x20
    alert_rule_test:
      - { alertname: BeckonFallingBehind, eval_time: 2m }
      - alertname: BeckonFallingBehind
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, camera: door }
            exp_annotations:
              summary: Camera door is late, or is losing frames
              runbook: docs/runbook.md#beckonfallingbehind
          - exp_labels: { severity: warning, camera: late }
            exp_annotations:
              summary: Camera late is late, or is losing frames
              runbook: docs/runbook.md#beckonfallingbehind

  - name: BeckonNearCapacity
    interval: 30s
    input_series:
      - series: 'beckon_busy_seconds_total{instance="busy",stage="0"}'
        values: 0+27x30
      - series: 'beckon_busy_seconds_total{instance="idle",stage="0"}'
        values: 0+27x30
      - series: 'beckon_busy_seconds_total{instance="idle",stage="1"}'
        values: 0+3x30
      - series: 'beckon_live_cameras{instance="crowded"}'
        values: 31x30
      - series: 'beckon_camera_limit{instance="crowded"}'
        values: 32x30
    alert_rule_test:
      - { alertname: BeckonNearCapacity, eval_time: 9m }
      - alertname: BeckonNearCapacity
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: warning, instance: busy }
            exp_annotations:
              summary: Server busy is nearly full
              runbook: docs/runbook.md#beckonnearcapacity
          - exp_labels: { severity: warning, instance: crowded }
            exp_annotations:
              summary: Server crowded is nearly full
              runbook: docs/runbook.md#beckonnearcapacity

  - name: BeckonOutputFailing
    interval: 30s
    input_series:
      - series: 'beckon_gateway_output_up{output="broker"}'
        values: 1 1 0x10
      - series: 'beckon_gateway_deliveries_total{output="hook",fate="refused"}'
        values: 0 0 1x10
      - series: 'beckon_gateway_deliveries_total{output="log",fate="delivered"}'
        values: 0+5x12
    alert_rule_test:
      - { alertname: BeckonOutputFailing, eval_time: 90s }
      - alertname: BeckonOutputFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, output: broker }
            exp_annotations:
              summary: Output broker is not taking events
              runbook: docs/runbook.md#beckonoutputfailing
          - exp_labels: { severity: critical, output: hook }
            exp_annotations:
              summary: Output hook is not taking events
              runbook: docs/runbook.md#beckonoutputfailing

  - name: BeckonUnusualEventRate
    interval: 1m
    input_series:
      - series: 'beckon_gateway_events_total{camera="poster",gesture="palm"}'
        values: 0+1x120 121+20x30
      - series: 'beckon_gateway_events_total{camera="exhibit",gesture="palm"}'
        values: 0+20x151
    alert_rule_test:
      - { alertname: BeckonUnusualEventRate, eval_time: 2h }
      - alertname: BeckonUnusualEventRate
        eval_time: 140m
        exp_alerts:
          - exp_labels: { severity: warning, camera: poster, gesture: palm }
            exp_annotations:
              summary: Camera poster sees far more of palm than it used to
              runbook: docs/runbook.md#beckonunusualeventrate

  - name: BeckonProcessDown
    interval: 30s
    input_series:
      - series: 'up{job="beckon-gateway",instance="gone"}'
        values: 1 1 0x10
      - series: 'up{job="other",instance="other"}'
        values: 0x12
      - series: 'beckon_server_working{instance="broken"}'
        values: 1 1 0x10
      - series: 'beckon_server_restarts_total{instance="once"}'
        values: 0 0 1x10
    alert_rule_test:
      - { alertname: BeckonProcessDown, eval_time: 90s }
      - alertname: BeckonProcessDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, instance: gone }
            exp_annotations:
              summary: gone is down, or keeps failing
              runbook: docs/runbook.md#beckonprocessdown
          - exp_labels: { severity: critical, instance: broken }
            exp_annotations:
              summary: broken is down, or keeps failing
              runbook: docs/runbook.md#beckonprocessdown

  - name: BeckonJournalFailing
    interval: 30s
    input_series:
      - series: 'beckon_gateway_journal_failures_total{instance="full"}'
        values: 0 0 0 1x5
    alert_rule_test:
      - { alertname: BeckonJournalFailing, eval_time: 1m }
      - alertname: BeckonJournalFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, instance: full }
            exp_annotations:
              summary: Gateway full cannot write its journal
              runbook: docs/runbook.md#beckonjournalfailing
