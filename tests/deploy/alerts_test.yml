rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: the first unknown outcome fires, though its series begins at 1, and so does the second
    interval: 1m
    input_series:
      - series: countersign_actions_ended_total{status="failed", code="outcome_unknown"}
        values: _x9 1x39 2x10
    alert_rule_test:
      - { alertname: CountersignOutcomeUnknown, eval_time: 5m }
      - alertname: CountersignOutcomeUnknown
        eval_time: 12m
        exp_alerts: &unknown
          - exp_labels: { severity: page }
            exp_annotations: { summary: A write may or may not have happened. Someone must look at its target. }
      - { alertname: CountersignOutcomeUnknown, eval_time: 40m }
      - { alertname: CountersignOutcomeUnknown, eval_time: 52m, exp_alerts: *unknown }

  - name: two sweepers that see the same lag make one alert
    interval: 1m
    input_series:
      - { series: 'countersign_outbox_lag_seconds{instance="a"}', values: 0+60x10 }
      - { series: 'countersign_outbox_lag_seconds{instance="b"}', values: 0+60x10 }
    alert_rule_test:
      - { alertname: CountersignEventsAreLate, eval_time: 3m }
      - alertname: CountersignEventsAreLate
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "Events wait in the outbox. NATS is down, or refuses a subject." }

  - name: a notifier that keeps failing makes one alert, and one that recovers makes none
    interval: 1m
    input_series:
      - { series: 'countersign_notifications_failing{notifier="ops", instance="a"}', values: 0 2x10 }
      - { series: 'countersign_notifications_failing{notifier="ops", instance="b"}', values: 0 2x10 }
      - { series: 'countersign_notifications_failing{notifier="mail", instance="a"}', values: 0 1x2 0x8 }
    alert_rule_test:
      - { alertname: CountersignNotificationsAreFailing, eval_time: 4m }
      - alertname: CountersignNotificationsAreFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: page, notifier: ops }
            exp_annotations: { summary: The notifier ops can't deliver. Actions may expire before anyone hears of them. }
