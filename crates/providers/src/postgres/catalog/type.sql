-- What a column has from its type, a.atttypid.
SELECT jsonb_build_object(
    'declared_type', format_type(a.atttypid, a.atttypmod),
    'type_oids', base.layers,
    'type_names', ARRAY(
        SELECT json_build_array(nspname, typname) FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
        WHERE t.oid = ANY (base.layers::oid[]) AND typtype <> 'c' AND typname !~ '^_'),
    'base_type', format_type(base.oid, -1),
    'base_name', base.typname,
    'base_schema', replace(base.typnamespace::regnamespace::text, '"pg_catalog"', 'pg_catalog'),
    'has_own_operators', EXISTS (
        SELECT FROM pg_operator WHERE oprname = '=' AND oprleft = base.oid AND oprnamespace = base.typnamespace),
    'is_type_usable', $2::bool OR has_schema_privilege(base.typnamespace, 'USAGE'),
    'collation', CASE WHEN a.attcollation NOT IN (0, base.typcollation) THEN a.attcollation::regcollation END,
    'category', base.typcategory,
    'is_array', base.is_array,
    'labels', CASE WHEN base.typtype = 'e' THEN ARRAY(
        SELECT enumlabel FROM pg_enum WHERE enumtypid = base.oid ORDER BY enumsortorder) END,
    'domain_checks', ARRAY(
        SELECT pg_get_expr(conbin, 0, true) FROM pg_constraint WHERE contypid = ANY (base.layers::oid[]) AND contype = 'c'))
FROM (
    -- Looks through domains and arrays to the type at the bottom.
    WITH RECURSIVE layer (oid, is_array, layers) AS (
        SELECT a.atttypid, false, ARRAY[a.atttypid::int8]
        UNION ALL
        SELECT below, is_array OR t.typtype <> 'd', layers || below::int8
        FROM layer JOIN pg_type t USING (oid),
             LATERAL (SELECT CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END AS below) AS next
        WHERE t.typtype = 'd' OR t.typcategory = 'A'
    )
    SELECT * FROM layer JOIN pg_type USING (oid) ORDER BY cardinality(layers) DESC LIMIT 1
) AS base
