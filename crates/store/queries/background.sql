SELECT ARRAY(
           SELECT mutation_policy FROM ai_agent_policy_overrides
           WHERE tenant_id = $1 AND agent_id = $2 AND organization_id IN ('', $3)
       ) AS "overrides!",
       EXISTS (SELECT FROM ai_pending_actions WHERE idempotency_key = $4)
           OR EXISTS (SELECT FROM ai_action_calls WHERE call_key = ANY (ARRAY(SELECT unnest($5::text[])))) AS "was_seen!"
