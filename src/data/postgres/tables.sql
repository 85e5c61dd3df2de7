SELECT
  r.name,
  format(CASE r.relkind WHEN 'r' THEN 'ONLY %I' ELSE '%I' END, r.name),
  (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum)
   FROM pg_attribute WHERE attrelid = r.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''),
  coalesce(
    (SELECT string_agg('t.' || quote_ident(a.attname), ', ' ORDER BY array_position(k.conkey, a.attnum))
     FROM pg_constraint k JOIN pg_attribute a ON a.attrelid = r.oid AND a.attnum = ANY (k.conkey)
     WHERE k.conrelid = r.oid AND k.contype = 'p'),
    'ROW(t.*)::text'),
  coalesce((SELECT sum(pg_table_size(relid)) FROM pg_partition_tree(r.oid)), pg_table_size(r.oid))::bigint
FROM readable r
ORDER BY r.name COLLATE "C"
