-- Stages all the actions, or none if that would pass the requester's limit ($4).
WITH new AS (
    SELECT * FROM json_populate_recordset(NULL::ai_pending_actions, $1::text::json)
), waiting AS (
    SELECT count(*) FROM ai_pending_actions
    WHERE status = 'pending' AND tenant_id = $5 AND created_by_user_id = $6 AND agent_id = $7
), staged AS (
    INSERT INTO ai_pending_actions (
        id, tenant_id, organization_id, created_by_user_id, agent_id, tool_name, conversation_id, call_id, tier,
        write_gate, queue_mode, intent, normalized_input, records, target_entity_type, target_record_id, field_diff,
        record_version, side_effects_summary, target_fingerprint, runs_in_runtime, skips_records, undoable,
        idempotency_key, generation, batch_id, batch_position, batch_title, approved_by_name, bindings, approval_rule,
        revised_by_user_ids, origin, repeat_of, repeat, input_notes, record_groups, plan, traceparent, created_at, expires_at
    )
    SELECT
        id, tenant_id, organization_id, created_by_user_id, agent_id, tool_name, conversation_id, call_id, tier,
        write_gate, queue_mode, intent, normalized_input, records, target_entity_type, target_record_id, field_diff,
        record_version, side_effects_summary, target_fingerprint, runs_in_runtime, skips_records, undoable,
        idempotency_key, generation, batch_id, batch_position, batch_title, approved_by_name, bindings, approval_rule,
        revised_by_user_ids, origin, repeat_of, repeat, input_notes, record_groups, plan, $3,
        statement_timestamp(), statement_timestamp() + make_interval(secs => $2)
    FROM new
    WHERE (SELECT count FROM waiting) + (SELECT count(*) FROM new) <= $4
    RETURNING id, tenant_id, created_by_user_id, origin, created_at, expires_at
), calls AS (
    INSERT INTO ai_action_calls (call_key, action_id)
    SELECT call_key, id FROM unnest($8::text[], $9::uuid[]) AS c (call_key, id) JOIN staged USING (id)
), history AS (
    INSERT INTO ai_action_history (action_id, tenant_id, step, user_id, reason)
    SELECT id, tenant_id, 'staged', coalesce(origin ->> 'userId', created_by_user_id),
           (origin ->> 'kind') || ' of ' || (origin ->> 'actionId')
    FROM staged
)
SELECT created_at, expires_at, clock_timestamp() AS "read_at!" FROM staged LIMIT 1
