SELECT child.name, parent.name, string_agg(format('child.%I = parent.%I', c.attname, p.attname), ' AND ')
FROM pg_constraint k
JOIN readable child ON child.oid = k.conrelid
JOIN readable parent ON parent.oid = k.confrelid
CROSS JOIN unnest(k.conkey, k.confkey) AS pair (child_column, parent_column)
JOIN pg_attribute c ON c.attrelid = child.oid AND c.attnum = pair.child_column
JOIN pg_attribute p ON p.attrelid = parent.oid AND p.attnum = pair.parent_column
GROUP BY k.oid, child.name, parent.name
