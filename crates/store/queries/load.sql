-- An action, or the calls of a batch. Rows travel as JSON so that a new column doesn't break a running replica.
SELECT to_json(a) AS "action!: Json<StoredAction>", clock_timestamp() AS "read_at!",
       ARRAY(
           SELECT mutation_policy FROM ai_agent_policy_overrides o
           WHERE o.tenant_id = $1 AND o.agent_id = a.agent_id AND o.organization_id IN ('', a.organization_id)
       ) AS "overrides!"
FROM ai_pending_actions a
-- The tenant is compared in a way that no index serves, so that the plan always goes by the id.
WHERE (a.id = $2 OR a.batch_id = $3) AND a.tenant_id IS NOT DISTINCT FROM $1
