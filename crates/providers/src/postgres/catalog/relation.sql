-- All that the provider needs to know of one table. With $2 the role depends on the caller, so its rights are assumed.
WITH family AS (
    -- The table and its partitions, each partition with the condition that its rows meet.
    SELECT $1::oid AS oid, NULL::text AS within, NULL::oid AS parent, false AS is_leaf
    UNION ALL
    SELECT relid, pg_get_partition_constraintdef(relid), parentrelid, isleaf
    FROM pg_partition_tree($1::oid::regclass) WHERE level > 0
), foreign_keys AS (
    SELECT k.*, json_build_object(
        'name', k.conname,
        'from', ends.pair[1],
        'to', ends.pair[2],
        'on_delete', k.confdeltype,
        'on_update', k.confupdtype,
        'is_deferred', k.condeferred,
        'cleared', (
            SELECT array_agg(attname) FROM pg_attribute
            WHERE attrelid = k.conrelid AND to_jsonb(k) -> 'confdelsetcols' @> to_jsonb(attnum)),
        -- The operator, casts and collations with which Postgres's own triggers compare the two ends.
        'comparisons', ARRAY(
            SELECT json_build_object(
                'operator', format('OPERATOR(%s.%s)', o.oprnamespace::regnamespace, o.oprname),
                'parent_type', CASE WHEN l.typtype <> 'p' THEN format_type(l.oid, -1) END,
                'child_type', CASE WHEN r.typtype <> 'p' THEN format_type(r.oid, -1) END,
                'parent_collation', nullif(parent.attcollation, 0)::regcollation,
                'child_collation', nullif(
                    CASE WHEN NOT c.collisdeterministic THEN c.oid ELSE child.attcollation END, 0)::regcollation)
            FROM unnest(k.conkey, k.confkey, k.conpfeqop) WITH ORDINALITY AS u (child, parent, operator, n)
            JOIN pg_attribute child ON child.attrelid = k.conrelid AND child.attnum = u.child
            JOIN pg_attribute parent ON parent.attrelid = k.confrelid AND parent.attnum = u.parent
            JOIN pg_operator o ON o.oid = u.operator
            JOIN pg_type l ON l.oid = o.oprleft
            JOIN pg_type r ON r.oid = o.oprright
            LEFT JOIN pg_collation c ON c.oid = parent.attcollation
            ORDER BY u.n)
    ) AS description
    FROM pg_constraint k, LATERAL (
        -- An end on a partition is told as the whole table, and the condition that picks that partition's rows.
        SELECT array_agg(json_build_object(
            'oid', whole.oid::int8,
            'within', CASE WHEN whole.oid <> e.oid THEN pg_get_partition_constraintdef(e.oid) END,
            'columns', ARRAY(
                SELECT a.attname FROM unnest(e.columns) WITH ORDINALITY AS u (attnum, n)
                JOIN pg_attribute a ON a.attrelid = e.oid AND a.attnum = u.attnum ORDER BY u.n)
        ) ORDER BY e.n) AS pair
        FROM (VALUES (1, k.conrelid, k.conkey), (2, k.confrelid, k.confkey)) AS e (n, oid, columns), LATERAL (
            SELECT CASE
                WHEN e.oid IN (SELECT oid FROM family) THEN $1::oid
                WHEN has_any_column_privilege(pg_partition_root(e.oid), 'SELECT') THEN pg_partition_root(e.oid)::oid
                ELSE e.oid
            END AS oid
        ) AS whole
    ) AS ends
    WHERE k.contype = 'f' AND (k.conrelid IN (SELECT oid FROM family) OR k.confrelid IN (SELECT oid FROM family))
)
SELECT json_build_object(
    'oid', c.oid::int8,
    'database', current_database(),
    'schema', n.nspname,
    'name', c.relname,
    'sql', format('%I.%I', n.nspname, c.relname),
    'is_on_path', pg_table_is_visible(c.oid),
    'kind', c.relkind,
    'family', ARRAY(SELECT oid::int8 FROM family ORDER BY 1),
    'comment', obj_description(c.oid, 'pg_class'),
    'is_readable', $2::bool OR has_any_column_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'),
    'is_insertable', $2::bool OR has_any_column_privilege(c.oid, 'INSERT'),
    'is_updatable', $2::bool OR has_any_column_privilege(c.oid, 'UPDATE'),
    'is_deletable', $2::bool OR has_table_privilege(c.oid, 'DELETE'),
    'hides_rows', NOT $2::bool AND row_security_active(c.oid),
    'policies', CASE WHEN c.relrowsecurity THEN ARRAY(
        SELECT json_build_object('name', polname, 'settings', ARRAY(
            SELECT DISTINCT found[1] FROM regexp_matches(
                concat(pg_get_expr(polqual, c.oid), pg_get_expr(polwithcheck, c.oid)), 'current_setting[(]''([^'']+)', 'g'
            ) AS found))
        FROM pg_policy WHERE polrelid = c.oid ORDER BY polname) END,
    'has_heirs', c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),

    -- What partitions and their indexes are called in messages.
    'aliases', ARRAY(
        SELECT json_build_array(own.relname, whole.relname) FROM (
            SELECT oid, c.oid FROM family WHERE parent IS NOT NULL
            UNION ALL
            SELECT part.relid, indexrelid FROM pg_index, pg_partition_tree(indexrelid) AS part
            WHERE indrelid = c.oid AND part.level > 0
        ) AS pair (own, whole) JOIN pg_class own ON own.oid = pair.own JOIN pg_class whole ON whole.oid = pair.whole),

    'triggers', ARRAY(
        -- The bits of tgtype are ROW, BEFORE, INSERT, DELETE and UPDATE.
        SELECT DISTINCT jsonb_build_object(
            'name', t.tgname,
            'edits_rows', t.tgtype & 3 = 3,
            'operations', array_remove(ARRAY[
                CASE WHEN t.tgtype & 4 > 0 THEN 'insert' END,
                CASE WHEN t.tgtype & 8 > 0 THEN 'delete' END,
                CASE WHEN t.tgtype & 16 > 0 THEN 'update' END], NULL),
            'columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = t.tgrelid AND attnum = ANY (t.tgattr) ORDER BY 1),
            'is_conditional', t.tgqual IS NOT NULL OR f.parent IS NOT NULL,
            'condition', substring(pg_get_triggerdef(t.oid) FROM ' WHEN (.*) EXECUTE FUNCTION'),
            'function', p.proname,
            'argument', split_part(encode(t.tgargs, 'escape'), E'\\000', 1),
            'source', CASE WHEN t.tgtype & 3 = 3 THEN p.prosrc ELSE '' END)
        FROM pg_trigger t JOIN family f ON f.oid = t.tgrelid JOIN pg_proc p ON p.oid = t.tgfoid
        -- A partition's copy of its parent's trigger is the same trigger, and its statement triggers don't fire.
        WHERE NOT t.tgisinternal AND (f.parent IS NULL OR t.tgparentid = 0 AND t.tgtype & 1 = 1)
          AND t.tgenabled::text IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END)
        UNION
        SELECT jsonb_build_object(
            'name', rulename, 'is_rule', true, 'is_conditional', ev_qual::text <> '<>',
            'operations', ARRAY[CASE ev_type WHEN '2' THEN 'update' WHEN '3' THEN 'insert' ELSE 'delete' END])
        FROM pg_rewrite WHERE ev_class = c.oid AND ev_type <> '1' AND ev_enabled <> 'D'),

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
        SELECT (:type) || jsonb_build_object(
            'name', a.attname,
            'dimensions', a.attndims,
            'is_required', a.attnotnull OR own.typnotnull,
            'is_readable', $2::bool OR has_column_privilege(c.oid, a.attnum, 'SELECT'),
            'is_generated', a.attgenerated <> '',
            'inputs', ARRAY(
                SELECT attname FROM pg_attribute
                WHERE attrelid = c.oid AND a.attgenerated <> '' AND tree ~ (':varattno ' || attnum || ' ')),
            'is_identity', a.attidentity <> '',
            'is_always_identity', a.attidentity = 'a',
            'default', pg_get_expr(coalesce(d.adbin, own.typdefaultbin), c.oid),
            -- A default is constant if its tree has nothing but constants, coercions and immutable functions.
            'has_constant_default', coalesce(a.attgenerated = ''
                AND tree !~ '[{](?!CONST|FUNCEXPR|RELABELTYPE|COERCETODOMAIN|ARRAYEXPR|ARRAYCOERCEEXPR|CASETESTEXPR)[A-Z]'
                AND volatility = 'i', false),
            'has_volatile_default', volatility = 'v',
            'comment', col_description(c.oid, a.attnum)
        )
        FROM pg_attribute a
        JOIN pg_type own ON own.oid = a.atttypid
        LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum,
        LATERAL (SELECT coalesce(d.adbin, own.typdefaultbin)::text AS tree) AS default_tree,
        LATERAL (
            SELECT coalesce(max(p.provolatile::text), 'i') AS volatility
            FROM regexp_matches(tree, ':funcid ([0-9]+)', 'g') AS called JOIN pg_proc p ON p.oid = called[1]::oid
        ) AS default_functions
        WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        ORDER BY a.attnum
    ),

    -- A partition's own constraints come with the condition that its rows meet. Inherited ones are told once.
    'checks', ARRAY(
        SELECT json_build_object(
            'name', k.conname, 'condition', pg_get_expr(k.conbin, k.conrelid), 'within', f.within,
            'columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = f.oid AND attnum = ANY (k.conkey)))
        FROM pg_constraint k JOIN family f ON f.oid = k.conrelid
        WHERE k.contype = 'c' AND (f.parent IS NULL OR k.coninhcount = 0) AND 0 <> ALL (coalesce(k.conkey, '{}'))
          AND to_jsonb(k) -> 'conenforced' IS DISTINCT FROM 'false'
        ORDER BY k.conname),
    'partitioning', CASE WHEN c.relkind = 'p' OR c.relispartition THEN json_build_object(
        'name', '',
        'condition', CASE c.relkind
            WHEN 'p' THEN coalesce((SELECT string_agg(coalesce(within, 'true'), ' OR ') FROM family WHERE is_leaf), 'false')
            ELSE coalesce(pg_get_partition_constraintdef(c.oid), 'true')
        END,
        'columns', ARRAY(
            SELECT DISTINCT attname FROM pg_partitioned_table p JOIN pg_attribute a ON a.attrelid = p.partrelid
            WHERE (p.partrelid IN (SELECT oid FROM family) OR p.partrelid IN (SELECT pg_partition_ancestors(c.oid)))
              AND (a.attnum = ANY (p.partattrs) OR p.partexprs::text ~ (':varattno ' || a.attnum || ' ')))) END,
    'has_exclusions', EXISTS (SELECT FROM pg_constraint WHERE conrelid IN (SELECT oid FROM family) AND contype = 'x'),
    'uniques', ARRAY(
        SELECT json_build_object(
            'name', x.relname,
            'parts', ARRAY(SELECT pg_get_indexdef(x.oid, n, false) FROM generate_series(1, i.indnkeyatts) AS n),
            'plain_parts', ARRAY(
                SELECT (SELECT attname FROM pg_attribute WHERE attrelid = f.oid AND attnum = i.indkey[n - 1])
                FROM generate_series(1, i.indnkeyatts) AS n),
            'columns', ARRAY(
                SELECT attname FROM pg_attribute WHERE attrelid = f.oid AND (attnum = ANY (i.indkey[:i.indnkeyatts - 1])
                    OR concat(i.indexprs, i.indpred) ~ (':varattno ' || attnum || ' '))),
            'predicate', pg_get_expr(i.indpred, f.oid),
            'within', f.within,
            'are_nulls_alike', coalesce(to_jsonb(i) -> 'indnullsnotdistinct', 'false'),
            'is_deferrable', NOT i.indimmediate,
            'is_deferred', EXISTS (SELECT FROM pg_constraint WHERE conindid = x.oid AND contype <> 'f' AND condeferred))
        FROM pg_index i JOIN family f ON f.oid = i.indrelid JOIN pg_class x ON x.oid = i.indexrelid
        WHERE i.indisunique AND i.indisvalid AND (f.parent IS NULL OR NOT x.relispartition)
        ORDER BY i.indisprimary DESC, x.relname),

    -- Partitioning copies a foreign key for each partition. The copies are left out wherever their parent is listed.
    'references', ARRAY(
        SELECT description FROM foreign_keys k
        WHERE k.conrelid IN (SELECT oid FROM family) AND NOT EXISTS (
            SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid IN (SELECT oid FROM family))
        ORDER BY k.conname),
    'dependents', ARRAY(
        SELECT description FROM foreign_keys k
        WHERE k.confrelid IN (SELECT oid FROM family) AND NOT EXISTS (
            SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.confrelid IN (SELECT oid FROM family))
        ORDER BY k.conname)
)::text
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = $1::oid
