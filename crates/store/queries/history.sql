SELECT at, step, user_id, reason, detail FROM ai_action_history WHERE action_id = $1 ORDER BY id
