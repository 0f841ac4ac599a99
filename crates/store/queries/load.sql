-- An action, or the calls of a batch. Rows travel as JSON so that a new column doesn't break a running replica.
SELECT to_json(a) AS "action!: Json<StoredAction>", clock_timestamp() AS "read_at!"
FROM ai_pending_actions a
WHERE (a.id = $2 OR a.batch_id = $3) AND a.tenant_id = $1
