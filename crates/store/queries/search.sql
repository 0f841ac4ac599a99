-- With $13, the matches in order. Without it, any of them, which the index of terms finds fastest.
-- Each is planned for its own parameters, so the terms are constants, and a condition that isn't asked for drops out.
SELECT at, action_id AS id FROM ai_action_search
WHERE tenant_id = $1
  AND (NOT $2 OR organization_id IS NULL)
  AND ($3::text[] = '{}' AND $4::text IS NULL OR terms @> (ai_search_terms($1, $3) || ai_search_word_terms($1, $4)))
  -- Without $5 the viewer sees them all. With it, their own, and those with a term of $7 whose rule they meet.
  AND ($5::text IS NULL
       OR terms && (ai_search_terms($1, $7) || ai_search_term($1, 'requester', $5))
          AND (rule_features IS NULL OR rule_features <@ to_jsonb($6::text[]) OR ai_search_term($1, 'requester', $5) = ANY (terms)))
  -- The row doesn't say whether an action is pending or executing.
  AND ($8::text IS NULL OR has_ended OR (SELECT status FROM ai_pending_actions WHERE id = action_id) = $8)
  AND ($9::timestamptz IS NULL OR at >= $9)
  AND ($10::timestamptz IS NULL OR at < $10)
  AND ($11::timestamptz IS NULL OR (at, action_id) < ($11, $12))
ORDER BY CASE WHEN $13 THEN at END DESC, CASE WHEN $13 THEN action_id END DESC
LIMIT $14
