-- Each request's action, or the calls of its batch. Rows travel as JSON so that a new column doesn't break a running
-- replica. Without $4, large ones come as null, and are left to a statement that holds nobody else up.
SELECT asked.n AS "position!", clock_timestamp() AS "read_at!",
       CASE WHEN $4 OR (
           pg_column_size(normalized_input) + pg_column_size(records) + pg_column_size(failed_records)
           + coalesce(pg_column_size(execution_result), 0) + coalesce(pg_column_size(side_effects_summary), 0)
           + coalesce(pg_column_size(plan), 0) + coalesce(pg_column_size(http_request), 0) < 4096
           -- The size of a compressed value says little.
           AND coalesce(pg_column_compression(normalized_input), pg_column_compression(records), pg_column_compression(failed_records),
                        pg_column_compression(execution_result), pg_column_compression(side_effects_summary),
                        pg_column_compression(plan), pg_column_compression(http_request)) IS NULL
       ) THEN to_json(a)::text END AS action,
       CASE WHEN resolved_at IS NOT NULL THEN ai_action_descendants(a.id) END AS descendants,
       ARRAY(
           SELECT mutation_policy FROM ai_agent_policy_overrides o
           WHERE o.tenant_id = a.tenant_id AND o.agent_id = a.agent_id AND o.organization_id IN ('', a.organization_id)
       ) AS "overrides!"
FROM unnest($1::text[], $2::uuid[], $3::uuid[]) WITH ORDINALITY AS asked (tenant_id, id, batch_id, n),
     -- The offset keeps the tenant out of this plan, so that it always goes by the id.
     LATERAL (
         SELECT * FROM ai_pending_actions WHERE id = asked.id
         UNION ALL
         SELECT * FROM ai_pending_actions WHERE batch_id = asked.batch_id
         OFFSET 0
     ) a
WHERE a.tenant_id = asked.tenant_id
