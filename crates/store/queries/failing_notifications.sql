SELECT DISTINCT ON (notifier) notifier, count(*) OVER (PARTITION BY notifier) AS "count!", last_error AS "last_error!"
FROM ai_notifications WHERE failing_since IS NOT NULL ORDER BY notifier, failing_since DESC
