# For `promtool test rules`. Cluster `sick` has each fault, and cluster `well` has none.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="roadstead",cluster="sick",instance="a"}', values: 1x5 0x20}
      - {series: 'roadstead_leader{job="roadstead",cluster="sick",instance="a"}', values: 1x5 stale}
      - {series: 'up{job="roadstead",cluster="well",instance="b"}', values: 0x25}
      - {series: 'up{job="roadstead",cluster="well",instance="c"}', values: 1x25}
      - {series: 'roadstead_leader{job="roadstead",cluster="well",instance="c"}', values: 1x25}
    alert_rule_test:
      - {eval_time: 5m, alertname: RoadsteadNoLeader}
      - eval_time: 10m
        alertname: RoadsteadNoLeader
        exp_alerts:
          - exp_labels: {cluster: sick, severity: critical}
            exp_annotations: {summary: No daemon is scheduling cluster sick.}

  - interval: 1m
    input_series:
      - {series: 'roadstead_leader{job="roadstead",cluster="sick",instance="a"}', values: 1x20}
      - {series: 'scheduler_pending_pods{job="roadstead",cluster="sick",instance="a",queue="active"}', values: 0+100x20}
      - {series: 'roadstead_oldest_unconfirmed_bind_seconds{job="roadstead",cluster="sick",instance="a"}', values: 0+60x20}
      - {series: 'roadstead_overdue_relists{job="roadstead",cluster="sick",instance="a"}', values: 1x20}
      - {series: 'roadstead_rejections_total{job="roadstead",cluster="sick",instance="a"}', values: 0x10 3x10}
      - {series: 'roadstead_leader{job="roadstead",cluster="well",instance="b"}', values: 1x20}
      - {series: 'scheduler_pending_pods{job="roadstead",cluster="well",instance="b",queue="active"}', values: 9000-100x20}
      - {series: 'roadstead_oldest_unconfirmed_bind_seconds{job="roadstead",cluster="well",instance="b"}', values: 2x20}
      - {series: 'roadstead_overdue_relists{job="roadstead",cluster="well",instance="b"}', values: 0x20}
      - {series: 'roadstead_rejections_total{job="roadstead",cluster="well",instance="b"}', values: 7x20}
      - {series: 'roadstead_leader{job="roadstead",cluster="well",instance="standby"}', values: 0x20}
      - {series: 'scheduler_pending_pods{job="roadstead",cluster="well",instance="standby",queue="active"}', values: 0+100x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: RoadsteadBacklogGrowing
        exp_alerts:
          - exp_labels: {job: roadstead, cluster: sick, instance: a, queue: active, severity: warning}
            exp_annotations: {summary: "1500 pods await an attempt in cluster sick, and more keep coming."}
      - eval_time: 15m
        alertname: RoadsteadBindsUnconfirmed
        exp_alerts:
          - exp_labels: {cluster: sick, severity: critical}
            exp_annotations: {summary: A Bind in cluster sick has waited 15m 0s for the executor.}
      - eval_time: 15m
        alertname: RoadsteadRelistOverdue
        exp_alerts:
          - exp_labels: {cluster: sick, severity: critical}
            exp_annotations: {summary: "A relist of cluster sick has stalled, and nothing is decided until it ends."}
      - eval_time: 15m
        alertname: RoadsteadEventsRejected
        exp_alerts:
          - exp_labels: {cluster: sick, severity: warning}
            exp_annotations: {summary: Events of cluster sick were rejected.}

  - interval: 1m
    input_series:
      - {series: 'roadstead_broker_alarm{job="roadstead",cluster="sick",instance="a"}', values: 1x20}
      - {series: 'roadstead_broker_alarm{job="roadstead",cluster="well",instance="b"}', values: 1 0x19}
      - {series: 'roadstead_open_gaps{job="roadstead",cluster="sick",instance="a"}', values: 1x20}
      - {series: 'roadstead_open_gaps{job="roadstead",cluster="well",instance="b"}', values: 1 0x19}
      - {series: 'roadstead_unlisted_kinds{job="roadstead",cluster="sick",instance="a"}', values: 1x20}
      - {series: 'roadstead_unlisted_kinds{job="roadstead",cluster="well",instance="b"}', values: 1 0x19}
    alert_rule_test:
      - eval_time: 15m
        alertname: RoadsteadBrokerAlarm
        exp_alerts:
          - exp_labels: {cluster: sick, severity: critical}
            exp_annotations: {summary: "The broker of cluster sick has a memory or disk alarm, and takes no messages."}
      - eval_time: 15m
        alertname: RoadsteadEventsLost
        exp_alerts:
          - exp_labels: {cluster: sick, severity: critical}
            exp_annotations: {summary: "Events of cluster sick were lost, and nothing is decided until their producer relists."}
      - eval_time: 15m
        alertname: RoadsteadKindUnlisted
        exp_alerts:
          - exp_labels: {cluster: sick, severity: warning}
            exp_annotations: {summary: "A kind of cluster sick cannot be listed, and the pods that depend on it wait."}

  - interval: 1m
    input_series:
      - {series: 'roadstead_config_valid{job="roadstead",cluster="sick",instance="a"}', values: 1x20}
      - {series: 'roadstead_config_valid{job="roadstead",cluster="sick",instance="standby"}', values: 1x5 0x15}
      - {series: 'roadstead_config_valid{job="roadstead",cluster="well",instance="b"}', values: 1x5 0 1x14}
    alert_rule_test:
      - eval_time: 15m
        alertname: RoadsteadConfigurationRefused
        exp_alerts:
          - exp_labels: {cluster: sick, severity: warning}
            exp_annotations:
              summary: The configuration of cluster sick was refused. The old one stays until a restart, which would fail.
