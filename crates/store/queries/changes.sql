-- The actions with history that this statement's snapshot sees, and the cursor's ($6) did not, and those that they
-- were staged from.
-- The upper bound leaves out rows restored from another cluster, whose transaction ids mean nothing here.
SELECT pg_current_snapshot()::text AS "cursor!", ARRAY(
    SELECT DISTINCT unnest(array_remove(ARRAY[a.id, ai_action_parent(a.origin, a.repeat_of, a.repeat)], NULL))
    FROM ai_action_history h
    JOIN ai_pending_actions a ON a.id = h.action_id
    WHERE h.tenant_id = $1
      AND h.xid >= pg_snapshot_xmin($6::text::pg_snapshot)
      AND h.xid < pg_snapshot_xmax(pg_current_snapshot())
      AND NOT pg_visible_in_snapshot(h.xid, $6::text::pg_snapshot)
      AND ($2::text IS NULL OR a.organization_id = $2)
      AND ($5 OR a.created_by_user_id = $3 OR a.approval_rule -> 'features' <@ $4::jsonb OR (a.approval_rule IS NULL AND EXISTS (
          SELECT FROM json_to_recordset($8::text::json) AS ruled (agent_id text, tool_name text, "table" text)
          WHERE ruled.agent_id = a.agent_id AND ruled.tool_name = a.tool_name
            AND (ruled."table" IS NULL OR EXISTS (SELECT FROM json_array_elements(a.record_groups) g WHERE g ->> 'table' = ruled."table")))))
    LIMIT $7
) AS "action_ids!"
