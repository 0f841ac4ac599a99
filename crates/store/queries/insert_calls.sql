INSERT INTO ai_action_calls (call_key, action_id) SELECT * FROM unnest($1::text[], $2::uuid[])
