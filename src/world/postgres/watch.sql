-- Run on the template once its rows are in: has every table log what is written to it.
CREATE SCHEMA redtape;
-- Each write is a row that goes (-1), a row that comes (+1), or both.
CREATE TABLE redtape.written (seq bigserial, name text, sign int, cells text[]);
CREATE TABLE redtape.sequences (id regclass, next bigint, used_by regclass, used_in name);

DO $do$
DECLARE
  t record;
BEGIN
  FOR t IN
    SELECT name, name::regclass::oid AS id, (
      -- `%s` spells a value as COPY does, which a cast to text does not.
      SELECT string_agg(format('CASE WHEN num_nulls(r.%1$I) = 0 THEN format(''%%s'', r.%1$I) END', attname), ', ' ORDER BY attnum)
      FROM pg_attribute WHERE attrelid = name::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
    ) AS cells
    FROM unnest(current_setting('redtape.tables')::text[]) AS name
  LOOP
    EXECUTE format(
      $$CREATE FUNCTION redtape.watch_%s() RETURNS trigger LANGUAGE plpgsql
        SET timezone = 'UTC' SET datestyle = 'ISO' SET intervalstyle = 'postgres' SET bytea_output = 'hex' AS %L$$,
      t.id,
      format($$DECLARE r record; BEGIN
        IF TG_OP = 'TRUNCATE' THEN
          FOR r IN SELECT * FROM %1$s LOOP INSERT INTO redtape.written VALUES (DEFAULT, %1$L, -1, ARRAY[%2$s]); END LOOP;
        END IF;
        IF TG_OP IN ('UPDATE', 'DELETE') THEN r := OLD; INSERT INTO redtape.written VALUES (DEFAULT, %1$L, -1, ARRAY[%2$s]); END IF;
        IF TG_OP IN ('UPDATE', 'INSERT') THEN r := NEW; INSERT INTO redtape.written VALUES (DEFAULT, %1$L, 1, ARRAY[%2$s]); END IF;
        RETURN NULL;
      END$$, t.name, t.cells));
    EXECUTE format(
      'CREATE TRIGGER redtape_rows AFTER INSERT OR UPDATE OR DELETE ON %1$s FOR EACH ROW EXECUTE FUNCTION redtape.watch_%2$s();
       CREATE TRIGGER redtape_truncate BEFORE TRUNCATE ON %1$s EXECUTE FUNCTION redtape.watch_%2$s()', t.name, t.id);
  END LOOP;
END $do$;

-- A sequence that numbers a column goes on from the column's highest value, as a row id does in SQLite. Any other
-- skips ahead, past the values that an event's rows may have taken.
INSERT INTO redtape.sequences
SELECT q.seqrelid,
  CASE WHEN a.attrelid IS NOT NULL THEN q.seqstart
       ELSE least(coalesce(pg_sequence_last_value(q.seqrelid), q.seqstart) + 1000, q.seqmax) END,
  a.attrelid, a.attname
FROM pg_sequence q
LEFT JOIN pg_attribute a
  ON a.atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype) AND (a.attrelid, a.attnum) IN (
    SELECT refobjid, refobjsubid FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = q.seqrelid AND deptype = 'i'
    UNION
    SELECT adrelid, adnum FROM pg_attrdef f
    JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = f.oid AND refobjid = q.seqrelid)
WHERE q.seqincrement > 0 AND q.seqrelid <> 'redtape.written_seq_seq'::regclass;

-- Only the columns of `tables` are read again.
CREATE FUNCTION redtape.restart_sequences(tables regclass[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  s record;
  highest bigint;
BEGIN
  PERFORM setval(id, max(next), false) FROM redtape.sequences GROUP BY id;
  FOR s IN SELECT id, used_by, used_in FROM redtape.sequences WHERE used_by = ANY (tables) LOOP
    EXECUTE format('SELECT max(%I) FROM %s', s.used_in, s.used_by) INTO highest;
    PERFORM setval(s.id, greatest(nextval(s.id), highest + 1), false);
  END LOOP;
END $$;

SELECT redtape.restart_sequences(array_agg(used_by)) FROM redtape.sequences;
UPDATE redtape.sequences SET next = nextval(id);
