-- Gives up the lease so that a runtime can claim the action, and says so with an event ($4). If none claims it in time,
-- recovery finds it lapsed.
WITH offered AS (
    UPDATE ai_pending_actions
    SET offered = true, lease_token = NULL, lease_expires_at = clock_timestamp() + make_interval(secs => $3)
    WHERE id = $1 AND lease_token = $2 AND deadline_at > clock_timestamp()
    RETURNING id
)
INSERT INTO ai_action_outbox (action_id, domain_event) SELECT id, $4::text::json FROM offered
