-- Each SELECT at the start of a line is followed by what PostgreSQL answers.
CREATE DOMAIN cents AS integer CHECK (VALUE >= 0);
CREATE TABLE days (id serial PRIMARY KEY, day date, at timestamp, zoned timestamptz, clock time);
INSERT INTO days (day, at, zoned, clock) VALUES
  ('1999/1/8', '1999/1/8', '1999-01-08 04:05:06-08', '4:05'),
  ('January 8, 1999', 'Jan 8 1999 12:00 AM', '1999-01-08T12:05:06Z', '04:05:00.000'),
  ('1/8/99', '1999-01-07 24:00:00', 'Fri Jan 08 04:05:06 1999 PST', '4:05 am'),
  ('08-Jan-1999', '19990108T000000', '1999-01-08 17:35:06+05:30', '040500'),
  ('19990108', '1999-01-08 00:00:00+02', '1999-01-08 13:05:06 CET', '04:05:00'),
  (DATE '1999-01-08', '1999-01-08'::date, TIMESTAMP WITH TIME ZONE '1999-01-08 12:05:06.000+00', TIME '04:05');
SET datestyle = 'ISO, DMY';
SET TIME ZONE 'America/New_York';
INSERT INTO days (day, at, zoned, clock) VALUES ('8.1.1999', '08/01/1999 00:00', '1999-01-08 07:05:06', '04:05');
RESET ALL;
SET TIME ZONE 'UTC';
SELECT count(*) FROM days WHERE day = '1999-01-08'; -- 7
SELECT count(*) FROM days WHERE at = '1999-01-08 00:00:00'; -- 7
SELECT count(*) FROM days WHERE zoned = '1999-01-08 12:05:06'; -- 7
SELECT count(*) FROM days WHERE clock = '04:05:00'; -- 7

CREATE TABLE things (
  id integer GENERATED ALWAYS AS IDENTITY (START WITH 500) PRIMARY KEY,
  ok boolean NOT NULL DEFAULT 'yes', why text, price numeric(8, 2), fee money, owed cents,
  flag bit(1), mask bit(4), data bytea, code char(6), token uuid, tags text[], ends date,
  a integer, b integer, default_note text CHECK (default_note <> ''),
  share numeric GENERATED ALWAYS AS (a::numeric / b) STORED,
  whole integer GENERATED ALWAYS AS (a / b) STORED,
  near integer GENERATED ALWAYS AS ((a::numeric / b)::integer) STORED,
  CHECK (ok = true OR why IS NOT NULL), CHECK (code NOT LIKE 'X%')
);
INSERT INTO things (ok, price, fee, flag, mask, data, code, token, tags, ends, a, b) VALUES
  ('t', 150, '$1,234.50', B'1', B'0101', '\x00ff', 'xy', '{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}', ARRAY['a b', 'c'], 'infinity', 7, 2),
  (DEFAULT, 1.005, '($5.00)', '0', '0011', 'a\000', 'xy  ', 'a0eebc999c0b4ef8bb6d6bb9bd380a11', '{"a b",c}', '2030-01-31', 1, 4);
INSERT INTO things (ok, why, a, b) VALUES ('off', E'it\'s', 1 + 1, -1);
SELECT min(id) FROM things; -- 500
SELECT count(*) FROM things WHERE ok; -- 2
SELECT price / 4 FROM things WHERE a = 7; -- 37.5
SELECT price FROM things WHERE a = 1; -- 1.01
SELECT sum(CAST(fee AS numeric)) FROM things; -- 1229.5
SELECT count(*) FROM things WHERE mask = '0101' AND flag = '1'; -- 1
SELECT sum(length(data)) FROM things; -- 4
SELECT count(*) FROM things WHERE code = 'xy' AND tags = '{"a b",c}'; -- 2
SELECT count(*) FROM things WHERE token = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'; -- 2
SELECT count(*) FROM things WHERE ends > '2031-01-01'; -- 1
SELECT share + whole * 10 + near * 100 FROM things WHERE a = 7; -- 433.5
SELECT why FROM things WHERE NOT ok; -- it's

CREATE VIEW sums AS
  SELECT t.id, t.a::float8 / t.b AS ratio, t.ends + 1 AS next_day, t.ends - DATE '2030-01-01' AS days,
         (t.ends + interval '1 month')::date AS next_month, extract(year FROM t.ends) / 4 AS quarter,
         t.ok::text AS ok_text, greatest(t.owed, t.a) AS most, t.why LIKE 'IT%' AS shouts,
         t.a = ANY (ARRAY[1, 2]) AS is_small, upper(left(t.code, 1)) || '!' AS mark
  FROM public.things t;
SELECT ratio FROM sums WHERE id = 501; -- 0.25
SELECT next_day || ' ' || days || ' ' || next_month FROM sums WHERE id = 501; -- 2030-02-01 30 2030-02-28
SELECT quarter FROM sums WHERE id = 501; -- 507.5
SELECT ok_text || most || mark FROM sums WHERE id = 500; -- true7X!
SELECT count(*) FROM sums WHERE is_small AND NOT shouts; -- 1

CREATE TABLE stamps (id serial PRIMARY KEY, made timestamp NOT NULL DEFAULT now(), day date NOT NULL DEFAULT ('now'::text)::date);
INSERT INTO stamps DEFAULT VALUES;
SELECT count(*) FROM stamps WHERE made > '2020-01-01' AND day = date(made); -- 1

CREATE TABLE bills (
  id serial PRIMARY KEY, net numeric(8, 2), tax numeric(8, 2), total numeric(8, 2) CHECK (total = net + tax),
  due date, at timestamp, code text, tags text[], meta jsonb CHECK (jsonb_typeof(meta) = 'object'),
  tip numeric(8, 1) GENERATED ALWAYS AS (total / 10) STORED, CHECK (num_nonnulls(due, at) > 0)
);
INSERT INTO bills (net, tax, total, due, at, code, tags, meta) VALUES
  (0.1, 0.2, 0.3, to_date('02/03/2026', 'DD/MM/YYYY'), date_trunc('week', DATE '2026-03-05') + 2 * interval '90 minutes',
   'B-' || lpad(7::text, 3, '0') || '-' || 1.50, string_to_array('a b,c', ','), jsonb_build_object('vip', true)),
  (120, 3.5, 123.5, NULL, to_timestamp(86400) AT TIME ZONE 'UTC', 'abcdef'::varchar(3), NULL, '{"vip": false}');
INSERT INTO bills (due, code) VALUES ((SELECT max(due) FROM bills) + 1, true);
SELECT due || ' ' || at || ' ' || code FROM bills WHERE id = 1; -- 2026-03-02 2026-03-02 03:00:00 B-007-1.50
SELECT count(*) FROM bills WHERE tags = '{"a b",c}'; -- 1
SELECT at || code FROM bills WHERE id = 2; -- 1970-01-02 00:00:00abc
SELECT due || code FROM bills WHERE id = 3; -- 2026-03-03true
SELECT tip FROM bills WHERE id = 2; -- 12.4
SELECT floor(total) + mod(id, 2) FROM bills WHERE id = 2; -- 123

CREATE VIEW bill_facts AS
  SELECT id, meta ->> 'vip' = 'true' AS is_vip, (total - 0.5)::text AS shown, greatest(due, 'Dec 1 2026') AS late,
         (SELECT id FROM bills ORDER BY due LIMIT 1) AS first, (SELECT string_agg(code, '+' ORDER BY id DESC) FROM bills WHERE id > 1) AS codes
  FROM bills;
SELECT id FROM bill_facts WHERE is_vip; -- 1
SELECT shown || ' ' || late || ' ' || first || ' ' || codes FROM bill_facts WHERE id = 2; -- 123.00 2026-12-01 1 true+abc
