-- Those of notifiers that no service has announced for too long.
DELETE FROM ai_notifications n
USING ai_notifiers, LATERAL (SELECT proposal_id FROM ai_notifications WHERE notifier = name LIMIT $1) lapsed
WHERE known_until < now() AND n.proposal_id = lapsed.proposal_id AND n.notifier = name
