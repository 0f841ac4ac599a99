-- Each way to see an action has an index of its own: as its requester, as an approver under its staged rule, as one
-- under a rule that came later ($14), and as an auditor.
WITH candidates AS NOT MATERIALIZED (
    SELECT * FROM ai_pending_actions
    -- The second condition is that of the indexes.
    WHERE tenant_id = $1 AND tenant_id <> ''
      AND ($2::text IS NULL OR organization_id = $2)
      AND (NOT $3 OR organization_id IS NULL)
      AND ($7::text IS NULL OR status = $7)
      AND (NOT $8 OR status <> 'pending')
      AND ($9::text IS NULL OR agent_id = $9)
      AND ($10::text IS NULL OR tool_name = $10)
      AND ($11::text IS NULL OR conversation_id = $11)
      AND ($12::uuid IS NULL OR id < $12)
), page AS (
    (SELECT id FROM candidates WHERE NOT $6 AND created_by_user_id = $4 ORDER BY id DESC LIMIT $13)
    UNION
    (SELECT id FROM candidates
     WHERE NOT $6 AND $5::jsonb <> '[]' AND approval_rule IS NOT NULL AND approval_rule -> 'features' <@ $5
     ORDER BY id DESC LIMIT $13)
    UNION
    (SELECT id FROM json_to_recordset($14::text::json) AS ruled (agent_id text, tool_name text, "table" text), LATERAL (
         SELECT id FROM candidates c
         -- With the tool as a range, only its own index has this order, whatever the statistics say of tools.
         WHERE NOT $6 AND approval_rule IS NULL AND agent_id = ruled.agent_id AND tool_name >= ruled.tool_name
           AND (tool_name, id) < (ruled.tool_name, coalesce($12, 'ffffffff-ffff-ffff-ffff-ffffffffffff'))
           AND (ruled."table" IS NULL OR EXISTS (SELECT FROM json_array_elements(c.record_groups) g WHERE g ->> 'table' = ruled."table"))
         ORDER BY tool_name DESC, id DESC LIMIT $13) unruled)
    UNION
    (SELECT id FROM candidates WHERE $6 ORDER BY id DESC LIMIT $13)
    ORDER BY id DESC LIMIT $13
)
SELECT id AS "id!" FROM page ORDER BY id DESC
