-- A report may be sent any number of times, and a history is read whole, so only the first few that differ are kept.
INSERT INTO ai_action_history (action_id, tenant_id, step, reason, detail)
SELECT $1, $2, 'late_result', 'it came after the lease was lost', $3::text::json
FROM ai_action_history WHERE action_id = $1 AND step = 'late_result'
HAVING count(*) < 4 AND count(*) FILTER (WHERE detail::text = $3) = 0
