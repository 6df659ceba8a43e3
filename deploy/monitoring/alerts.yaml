# These expect the scrape job `roadstead`, with a `cluster` label on each target. docs/operations.md has the remedies.
groups:
  - name: roadstead
    rules:
      - alert: RoadsteadNoLeader
        # A daemon that is down has no series of its own, so `up` stands in for it.
        expr: max by (cluster) (roadstead_leader{job="roadstead"} or 0 * up{job="roadstead"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No daemon is scheduling cluster {{ $labels.cluster }}.

      - alert: RoadsteadBacklogGrowing
        # A standby decides nothing, so all its pods look active.
        expr: >
          (scheduler_pending_pods{job="roadstead", queue="active"} > 100
          and delta(scheduler_pending_pods{job="roadstead", queue="active"}[5m]) > 0)
          and on (instance) roadstead_leader{job="roadstead"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} pods await an attempt in cluster {{ $labels.cluster }}, and more keep coming."

      - alert: RoadsteadBindsUnconfirmed
        expr: max by (cluster) (roadstead_oldest_unconfirmed_bind_seconds{job="roadstead"}) > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A Bind in cluster {{ $labels.cluster }} has waited {{ $value | humanizeDuration }} for the executor.

      - alert: RoadsteadRelistOverdue
        expr: max by (cluster) (roadstead_overdue_relists{job="roadstead"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A relist of cluster {{ $labels.cluster }} has stalled, and nothing is decided until it ends.

      - alert: RoadsteadBrokerAlarm
        expr: max by (cluster) (roadstead_broker_alarm{job="roadstead"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The broker of cluster {{ $labels.cluster }} has a memory or disk alarm, and takes no messages.

      - alert: RoadsteadEventsLost
        expr: max by (cluster) (roadstead_open_gaps{job="roadstead"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Events of cluster {{ $labels.cluster }} were lost, and nothing is decided until their producer relists.

      - alert: RoadsteadKindUnlisted
        expr: max by (cluster) (roadstead_unlisted_kinds{job="roadstead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A kind of cluster {{ $labels.cluster }} cannot be listed, and the pods that depend on it wait.

      - alert: RoadsteadEventsRejected
        expr: sum by (cluster) (increase(roadstead_rejections_total{job="roadstead"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Events of cluster {{ $labels.cluster }} were rejected.

      - alert: RoadsteadConfigurationRefused
        # A replica that stands by counts, since it could not start again either.
        expr: min by (cluster) (roadstead_config_valid{job="roadstead"}) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The configuration of cluster {{ $labels.cluster }} was refused. The old one stays until a restart, which would fail.
