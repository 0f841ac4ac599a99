SELECT ARRAY(
           SELECT mutation_policy FROM ai_agent_policy_overrides
           WHERE tenant_id = asked.tenant_id AND agent_id = asked.agent_id AND organization_id IN ('', asked.organization_id)
       ) AS "overrides!",
       -- With EXISTS, the planner could choose to hash a whole table.
       coalesce(
           (SELECT true FROM ai_pending_actions WHERE idempotency_key = asked.idempotency_key LIMIT 1),
           (SELECT true FROM ai_action_calls WHERE call_key = ANY (string_to_array(asked.call_keys, ',')) LIMIT 1),
           false
       ) AS "was_seen!"
FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[])
    WITH ORDINALITY AS asked (tenant_id, agent_id, organization_id, idempotency_key, call_keys, n)
ORDER BY n
