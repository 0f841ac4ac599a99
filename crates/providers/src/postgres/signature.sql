-- Changes whenever one of these tables, the tool's table's partitions or these enums is altered.
-- A foreign key shows as triggers on both of its ends.
SELECT concat_ws('|',
    ARRAY(SELECT xmin FROM pg_class WHERE oid = ANY (:family) ORDER BY oid),
    ARRAY(SELECT oid::regclass FROM unnest(:tables) AS oid),
    ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = ANY (:family) ORDER BY inhrelid),
    ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = ANY (:tables) AND attnum > 0 ORDER BY attrelid, attnum),
    ARRAY(SELECT oid FROM pg_attrdef WHERE adrelid = ANY (:tables) ORDER BY oid),
    ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = ANY (:tables) ORDER BY indexrelid),
    ARRAY(SELECT xmin FROM pg_trigger WHERE tgrelid = ANY (:family) ORDER BY oid),
    ARRAY(SELECT xmin FROM pg_enum WHERE enumtypid = ANY (:enums) ORDER BY oid)
)
