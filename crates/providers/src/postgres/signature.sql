-- Changes whenever one of these tables ($1), their partitions or these enums ($2) is altered.
-- A foreign key shows as triggers on both of its ends.
SELECT md5(concat_ws('|',
    ARRAY(SELECT xmin FROM pg_class WHERE oid = ANY (tables) ORDER BY oid),
    ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = ANY ($1) AND attnum > 0 ORDER BY attrelid, attnum),
    ARRAY(SELECT oid FROM pg_attrdef WHERE adrelid = ANY ($1) ORDER BY oid),
    ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = ANY ($1) ORDER BY indexrelid),
    ARRAY(SELECT xmin FROM pg_trigger WHERE tgrelid = ANY (tables) ORDER BY oid),
    ARRAY(SELECT xmin FROM pg_enum WHERE enumtypid = ANY ($2) ORDER BY oid)
))
FROM (
    SELECT $1 || ARRAY(SELECT relid::oid FROM unnest($1::oid[]) AS root, pg_partition_tree(root::regclass)) AS tables OFFSET 0
) AS watched
