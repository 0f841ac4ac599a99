-- An event that would pass the limit on bytes ($4) comes as null.
SELECT event_id, CASE WHEN sum(octet_length(domain_event::text)) OVER (ORDER BY id) <= $4 THEN domain_event END AS "event: Json<DomainEvent>"
FROM ai_action_outbox WHERE action_id = $1 AND domain_event IS NOT NULL AND domain_event ->> 'subject' <> $2
ORDER BY id LIMIT $3
