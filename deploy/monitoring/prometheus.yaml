# The least that Prometheus needs. List each daemon of a cluster, standbys included.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: roadstead
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9470"]
        labels: {cluster: default}
