-- A partition's rows are read through its parent.
WITH own AS (
  SELECT c.oid, c.relname::text AS name, c.relkind, n.nspname::text AS schema
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND NOT c.relispartition
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
), readable AS (
  SELECT * FROM own
  WHERE relkind IN ('r', 'p') AND pg_table_is_visible(oid) AND has_table_privilege(oid, 'SELECT')
    AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = own.oid AND attnum > 0 AND NOT attisdropped)
)
