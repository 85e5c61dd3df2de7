-- Run on the template before its rows go in, so that redtape can write rows in any order and with triggers off.
DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    -- Each is still checked at once, unless a transaction asks otherwise.
    SELECT format('ALTER TABLE %s ALTER CONSTRAINT %I DEFERRABLE', conrelid::regclass, conname)
    FROM pg_constraint WHERE contype = 'f' AND NOT condeferrable AND conparentid = 0
    UNION ALL
    -- These never fire, and turning triggers on again would change that.
    SELECT format('DROP TRIGGER IF EXISTS %I ON %s', tgname, tgrelid::regclass)
    FROM pg_trigger WHERE NOT tgisinternal AND tgenabled IN ('D', 'R') AND tgparentid = 0
  LOOP
    EXECUTE statement;
  END LOOP;
END $$
