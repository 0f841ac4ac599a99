-- Changes whenever one of these tables, their partitions or their columns' types is altered, renamed or granted on.
-- A foreign key shows as triggers on both of its ends.
SELECT concat_ws('|',
    ARRAY(SELECT xmin FROM pg_class WHERE oid = ANY (:family) ORDER BY oid),
    ARRAY(SELECT relnamespace::regnamespace FROM pg_class WHERE oid = ANY (:tables) ORDER BY oid),
    ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = ANY (:family) ORDER BY inhrelid),
    ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = ANY (:tables) AND attnum > 0 ORDER BY attrelid, attnum),
    ARRAY(SELECT oid FROM pg_attrdef WHERE adrelid = ANY (:tables) ORDER BY oid),
    ARRAY(SELECT xmin FROM pg_index WHERE indrelid = ANY (:family) ORDER BY indexrelid),
    ARRAY(SELECT xmin FROM pg_trigger WHERE tgrelid = ANY (:family) ORDER BY oid),
    ARRAY(SELECT xmin FROM pg_rewrite WHERE ev_class = ANY (:tables) ORDER BY oid),
    ARRAY(SELECT xmin FROM pg_constraint WHERE conrelid = ANY (:family) ORDER BY oid),
    ARRAY(SELECT xmin FROM pg_type WHERE oid = ANY (:types) ORDER BY oid),
    ARRAY(SELECT xmin FROM pg_constraint WHERE contypid = ANY (:types) ORDER BY oid),
    ARRAY(SELECT xmin FROM pg_enum WHERE enumtypid = ANY (:types) ORDER BY oid)
)
