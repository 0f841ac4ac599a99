SELECT o.id, coalesce(octet_length(o.domain_event::text), octet_length(a.execution_result::text) + octet_length(a.failed_records::text), 0) AS "bytes!"
FROM ai_action_outbox o
JOIN ai_pending_actions a ON a.id = o.action_id
WHERE o.id > $1
  AND ($2::timestamptz IS NULL OR coalesce(a.resolved_at >= $2, true))
  AND ($3::text IS NULL OR a.tenant_id = $3)
  AND ($4::uuid IS NULL OR a.id = $4)
ORDER BY o.id LIMIT $5
