-- Stages each request's actions ($1). A requester whom that would take past the limit ($3) gets none.
WITH new AS (
    SELECT action.*, asked.ttl
    FROM unnest($1::text[], $2::float8[]) AS asked (actions, ttl),
         json_populate_recordset(NULL::ai_pending_actions, asked.actions::json) AS action
), room AS MATERIALIZED (
    SELECT tenant_id, created_by_user_id, agent_id FROM new GROUP BY 1, 2, 3
    HAVING $3 >= count(*) + (
        SELECT count(*) FROM ai_pending_actions
        WHERE status = 'pending' AND tenant_id = new.tenant_id AND created_by_user_id = new.created_by_user_id AND agent_id = new.agent_id)
), staged AS (
    INSERT INTO ai_pending_actions (
        id, tenant_id, organization_id, created_by_user_id, agent_id, tool_name, conversation_id, call_id, tier,
        write_gate, queue_mode, intent, normalized_input, records, target_entity_type, target_record_id, field_diff,
        record_version, side_effects_summary, target_fingerprint, runs_in_runtime, skips_records, undoable,
        idempotency_key, generation, batch_id, batch_position, batch_title, approved_by_name, bindings, approval_rule,
        revised_by_user_ids, origin, repeat_of, repeat, input_notes, record_groups, plan, left_out,
        http_request, server_defaults, metadata, traceparent, created_at, expires_at
    )
    SELECT
        id, tenant_id, organization_id, created_by_user_id, agent_id, tool_name, conversation_id, call_id, tier,
        write_gate, queue_mode, intent, normalized_input, records, target_entity_type, target_record_id, field_diff,
        record_version, side_effects_summary, target_fingerprint, runs_in_runtime, skips_records, undoable,
        idempotency_key, generation, batch_id, batch_position, batch_title, approved_by_name, bindings, approval_rule,
        revised_by_user_ids, origin, repeat_of, repeat, input_notes, record_groups, plan, left_out,
        http_request, server_defaults, metadata, traceparent,
        statement_timestamp(), statement_timestamp() + make_interval(secs => ttl)
    FROM new JOIN room USING (tenant_id, created_by_user_id, agent_id)
    WHERE (SELECT set_config('lock_timeout', $6, true)) <> ''
    RETURNING id, tenant_id, created_by_user_id, origin, created_at, expires_at
), calls AS (
    INSERT INTO ai_action_calls (call_key, action_id)
    SELECT call_key, id FROM unnest($4::text[], $5::uuid[]) AS c (call_key, id) JOIN staged USING (id)
), history AS (
    INSERT INTO ai_action_history (action_id, tenant_id, step, user_id, reason)
    SELECT id, tenant_id, 'staged', coalesce(origin ->> 'userId', created_by_user_id),
           (origin ->> 'kind') || ' of ' || (origin ->> 'actionId')
    FROM staged
)
SELECT id, created_at, expires_at FROM staged
