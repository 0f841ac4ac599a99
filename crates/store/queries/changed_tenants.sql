-- Those of the tenants with history that the snapshot $2 did not see. changes.sql explains the bounds.
SELECT pg_current_snapshot()::text AS "cursor!", ARRAY(
    SELECT tenant FROM unnest($1::text[]) AS tenant
    WHERE $2::text IS NULL OR (
        SELECT true FROM ai_action_history
        WHERE tenant_id = tenant AND xid >= pg_snapshot_xmin($2::text::pg_snapshot) AND xid < pg_snapshot_xmax(pg_current_snapshot())
          AND NOT pg_visible_in_snapshot(xid, $2::text::pg_snapshot)
        LIMIT 1)
) AS "tenant_ids!"
