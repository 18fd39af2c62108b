# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: only a group with members is falling behind
    interval: 1m
    input_series:
      - {series: 'splav_group_lag_seconds{job="splav",instance="a",group="stuck",topic="t"}', values: 3600x20}
      - {series: 'splav_group_members{job="splav",instance="a",group="stuck"}', values: 2x20}
      - {series: 'splav_group_lag_seconds{job="splav",instance="a",group="retired",topic="t"}', values: 3600x20}
      - {series: 'splav_group_members{job="splav",instance="a",group="retired"}', values: 0x20}
    alert_rule_test:
      - alertname: SplavGroupFallingBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: splav, group: stuck, topic: t}
            exp_annotations:
              summary: Group stuck is 1h 0m 0s behind on t
              description: It has members, but they are slow or stuck. See `splav group describe`.
  - name: one restart raises no alert
    interval: 1m
    input_series:
      - {series: 'splav_elections_total{job="splav",instance="a"}', values: 0x10 8x2 16x60}
      - {series: 'splav_partitions_under_replicated{job="splav",instance="a"}', values: 0x10 50x2 0x60}
    alert_rule_test:
      - {alertname: SplavFrequentElections, eval_time: 45m}
      - {alertname: SplavUnderReplicated, eval_time: 13m}
