global:
  # A replay can play a day of the log in under a minute.
  scrape_interval: 2s
  evaluation_interval: 10s

rule_files:
  - alerts.yml

# Workers send their figures to the run's writer through Kafka, so scaling them changes nothing here.
scrape_configs:
  - job_name: producer
    static_configs:
      - targets: ["producer:9464"]
  - job_name: gateway
    static_configs:
      - targets: ["gateway:9464"]
