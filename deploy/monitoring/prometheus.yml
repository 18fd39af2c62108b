# Scrapes the cluster of ../compose.yaml as the user prometheus; see docs/monitoring.md.
global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: splav
    scheme: https
    tls_config: {ca_file: /run/secrets/ca.pem}
    basic_auth:
      username: prometheus
      password_file: /run/secrets/splav-prometheus-password
    static_configs:
      - targets: ["splav-1:18081", "splav-2:18082", "splav-3:18083"]
