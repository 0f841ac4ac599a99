DELETE FROM ai_sessions WHERE id = $1
