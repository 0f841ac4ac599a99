DELETE FROM ai_notifications WHERE proposal_id = $1 AND lease_token = $2
