-- Each stored column of each table. Of two tables with one name, the one on the search path comes first.
SELECT n.nspname::text, c.relname::text, format('%I.%I', n.nspname, c.relname), a.attname::text,
  format_type(a.atttypid, a.atttypmod),
  EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND a.attnum = ANY (conkey))
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
ORDER BY NOT pg_table_is_visible(c.oid), c.oid, a.attnum
