SELECT o.id, o.event_id, o.domain_event AS "domain_event: Json<DomainEvent>", o.action_id, a.agent_id, a.tool_name,
       to_json(a.status) AS "status!: Json<Status>", a.tenant_id, a.organization_id, a.created_by_user_id,
       a.conversation_id, a.resolved_by_user_id, a.resolved_at, a.batch_id, a.cancel_reason,
       a.superseded_by, a.expires_at, a.traceparent, a.call_id,
       CASE WHEN o.domain_event IS NULL THEN a.metadata END AS "metadata: Json<Map<String, Value>>",
       CASE WHEN o.domain_event IS NULL THEN a.execution_result END AS "execution_result: Json<ExecutionResult>",
       CASE WHEN o.domain_event IS NULL THEN a.failed_records END AS "failed_records: Json<Vec<FailedRecord>>"
FROM ai_action_outbox o
JOIN ai_pending_actions a ON a.id = o.action_id
WHERE o.id = ANY ($1)
ORDER BY o.id
