-- An action, or the calls of a batch. Rows travel as JSON so that a new column doesn't break a running replica.
SELECT action AS "action!: Json<StoredAction>", clock_timestamp() AS "read_at!",
       ARRAY(
           SELECT mutation_policy FROM ai_agent_policy_overrides o
           WHERE o.tenant_id = $1 AND o.agent_id = found.agent_id AND o.organization_id IN ('', found.organization_id)
       ) AS "overrides!"
FROM (
    SELECT to_json(a) AS action, tenant_id, organization_id, agent_id FROM ai_pending_actions a WHERE id = $2
    UNION ALL
    SELECT to_json(a), tenant_id, organization_id, agent_id FROM ai_pending_actions a WHERE batch_id = $3
) found
-- The tenant is compared in a way that no index serves, so that the plan always goes by the id.
WHERE tenant_id IS NOT DISTINCT FROM $1
