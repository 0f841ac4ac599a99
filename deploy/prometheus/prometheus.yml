# The services push their metrics over OTLP, so there is nothing to scrape.
global:
  evaluation_interval: 30s

rule_files: [alerts.yml]

storage:
  tsdb:
    out_of_order_time_window: 30m
