-- All that the provider needs to know of one table.
WITH family AS (
    SELECT $1::oid AS oid UNION SELECT relid::oid FROM pg_partition_tree($1::oid::regclass)
), triggers AS (
    SELECT t.tgtype FROM pg_trigger t JOIN family f ON f.oid = t.tgrelid WHERE NOT t.tgisinternal AND t.tgenabled <> 'D'
), foreign_keys AS (
    SELECT k.*, json_build_object(
        'name', k.conname,
        'from', json_build_object('oid', k.conrelid::int8, 'columns', ARRAY(
            SELECT a.attname FROM unnest(k.conkey) WITH ORDINALITY AS u (attnum, n)
            JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = u.attnum ORDER BY u.n)),
        'to', json_build_object('oid', k.confrelid::int8, 'columns', ARRAY(
            SELECT a.attname FROM unnest(k.confkey) WITH ORDINALITY AS u (attnum, n)
            JOIN pg_attribute a ON a.attrelid = k.confrelid AND a.attnum = u.attnum ORDER BY u.n)),
        'cascades_delete', k.confdeltype IN ('c', 'n', 'd'),
        'cascades_update', k.confupdtype IN ('c', 'n', 'd')
    ) AS description
    FROM pg_constraint k WHERE k.contype = 'f'
)
SELECT json_build_object(
    'oid', c.oid::int8,
    'database', current_database(),
    'name', c.relname,
    'sql', format('%I.%I', n.nspname, c.relname),
    'kind', c.relkind,
    'family', ARRAY(SELECT oid::int8 FROM family ORDER BY 1),
    'comment', obj_description(c.oid, 'pg_class'),
    'is_readable', has_any_column_privilege(c.oid, 'SELECT'),
    'is_insertable', has_any_column_privilege(c.oid, 'INSERT'),
    'is_updatable', has_any_column_privilege(c.oid, 'UPDATE'),
    'is_deletable', has_table_privilege(c.oid, 'DELETE'),
    'hides_rows', row_security_active(c.oid),
    'has_heirs', c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
    'has_triggers', c.relhasrules OR EXISTS (SELECT FROM triggers),
    -- The bits are ROW, BEFORE and INSERT.
    'fills_new_rows', EXISTS (SELECT FROM triggers WHERE tgtype & 7 = 7),

    -- The primary key, or else a unique index that is as good as one.
    'key', coalesce((
        SELECT key.names FROM pg_index i, LATERAL (
            SELECT array_agg(a.attname ORDER BY u.n) AS names, bool_and(a.attnotnull) AS is_required
            FROM unnest(i.indkey::int2[]) WITH ORDINALITY AS u (attnum, n)
            JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = u.attnum
            WHERE u.n <= i.indnkeyatts
        ) AS key
        WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL AND key.is_required
        ORDER BY i.indisprimary DESC, i.indnkeyatts, i.indexrelid LIMIT 1
    ), '{}'),

    'columns', ARRAY(
        SELECT json_build_object(
            'name', a.attname,
            'declared_type', format_type(a.atttypid, a.atttypmod),
            'base_oid', base.oid::int8,
            'base_type', format_type(base.oid, -1),
            'is_array', base.is_array,
            'dimensions', a.attndims,
            'labels', CASE WHEN base.typtype = 'e' THEN ARRAY(
                SELECT enumlabel FROM pg_enum WHERE enumtypid = base.oid ORDER BY enumsortorder) END,
            'is_required', a.attnotnull OR own.typnotnull,
            'is_readable', has_column_privilege(c.oid, a.attnum, 'SELECT'),
            'is_generated', a.attgenerated <> '',
            'is_identity', a.attidentity <> '',
            'is_always_identity', a.attidentity = 'a',
            'default', pg_get_expr(coalesce(d.adbin, own.typdefaultbin), c.oid),
            -- A default is constant if its tree has nothing but constants, coercions and immutable functions.
            'has_constant_default', coalesce(a.attgenerated = ''
                AND tree !~ '\{(?!CONST|FUNCEXPR|RELABELTYPE|COERCETODOMAIN|ARRAYEXPR|ARRAYCOERCEEXPR|CASETESTEXPR)[A-Z]'
                AND NOT EXISTS (
                    SELECT FROM regexp_matches(tree, ':funcid (\d+)', 'g') AS called
                    JOIN pg_proc p ON p.oid = called[1]::oid WHERE p.provolatile <> 'i'), false),
            'comment', col_description(c.oid, a.attnum)
        )
        FROM pg_attribute a
        JOIN pg_type own ON own.oid = a.atttypid
        LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum,
        LATERAL (SELECT coalesce(d.adbin, own.typdefaultbin)::text AS tree) AS default_tree,
        LATERAL (
            -- Looks through domains and arrays to the type at the bottom.
            WITH RECURSIVE layer (oid, is_array, depth) AS (
                SELECT a.atttypid, false, 0
                UNION ALL
                SELECT CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END, is_array OR t.typtype <> 'd', depth + 1
                FROM layer JOIN pg_type t USING (oid) WHERE t.typtype = 'd' OR t.typcategory = 'A'
            )
            SELECT oid, is_array, t.typtype FROM layer JOIN pg_type t USING (oid) ORDER BY depth DESC LIMIT 1
        ) AS base
        WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        ORDER BY a.attnum
    ),

    -- Partitioning copies a foreign key for each partition. The copies are left out wherever their parent is listed.
    'references', ARRAY(
        SELECT description FROM foreign_keys k
        WHERE k.conrelid IN (SELECT oid FROM family) AND NOT EXISTS (
            SELECT FROM foreign_keys p WHERE p.oid = k.conparentid AND p.conrelid IN (SELECT oid FROM family))
        ORDER BY k.conname),
    'dependents', ARRAY(
        SELECT description FROM foreign_keys k
        WHERE k.confrelid IN (SELECT oid FROM family) AND NOT EXISTS (
            SELECT FROM foreign_keys p WHERE p.oid = k.conparentid AND p.confrelid IN (SELECT oid FROM family))
        ORDER BY k.conname)
)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = $1
