# A counter's series begins at its first count, which increase() misses. The `unless ... offset` parts catch it.
# Every sweeper or notifier reports the same gauges, so those take max() and not sum().
groups:
  - name: countersign
    rules:
      - alert: CountersignOutcomeUnknown
        expr: |
          count(
            increase(countersign_actions_ended_total{code="outcome_unknown"}[15m]) > 0
            or (countersign_actions_ended_total{code="outcome_unknown"}
                unless countersign_actions_ended_total{code="outcome_unknown"} offset 15m)
          )
        labels: { severity: page }
        annotations:
          summary: A write may or may not have happened. Someone must look at its target.

      - alert: CountersignEventsAreLate
        expr: max(countersign_outbox_lag_seconds) > 60
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Events wait in the outbox. NATS is down, or refuses a subject.

      - alert: CountersignSweeperIsSilent
        expr: absent(countersign_actions_pending)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: No sweeper reports. Overdue actions stay pending, and late events go unnoticed.

      - alert: CountersignNotificationsAreFailing
        expr: max by (notifier) (countersign_notifications_failing) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The notifier {{ $labels.notifier }} can't deliver. Actions may expire before anyone hears of them.

      - alert: CountersignWritesAreFailing
        expr: |
          sum(rate(countersign_actions_ended_total{status="failed"}[15m]))
            / sum(rate(countersign_actions_ended_total{status=~"confirmed|failed"}[15m])) > 0.1
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Over a tenth of approved actions fail.

      - alert: CountersignLeasesAreLapsing
        expr: sum(increase(countersign_recoveries_total[15m])) > 5
        labels: { severity: ticket }
        annotations:
          summary: Execution replicas or runtimes stop in the middle of their work.

      - alert: CountersignIsShedding
        expr: sum by (job) (rate(countersign_requests_shed_total[5m])) > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: A service keeps turning requests away.

      - alert: CountersignRecordsGoStale
        expr: sum(increase(countersign_records_stale_total[1h])) > 100
        labels: { severity: ticket }
        annotations:
          summary: Many records change between their preview and their approval.

      - alert: CountersignDecisionsAreSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(countersign_decision_duration_seconds_bucket[1h]))) > 600
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: One decision in ten takes over ten minutes. By default an action expires after fifteen.
