SELECT schema || '.' || name FROM own WHERE relkind IN ('r', 'p') AND oid NOT IN (SELECT oid FROM readable) ORDER BY 1
