-- These actions, in this order.
SELECT action AS "action!", descendants FROM unnest($1::uuid[]) AS asked (id), LATERAL (
    SELECT to_json(a)::text AS action, ai_action_descendants(id) AS descendants FROM ai_pending_actions a WHERE id = asked.id
    OFFSET 0
) found
