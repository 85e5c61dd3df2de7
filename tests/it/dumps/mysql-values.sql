-- Each SELECT at the start of a line is followed by what MySQL answers.
SET time_zone = '+00:00';
CREATE TABLE days (id int AUTO_INCREMENT PRIMARY KEY, day date, at datetime, clock time) AUTO_INCREMENT=40;
INSERT INTO days (day, at, clock) VALUES
  ('1999/1/8', '1999/1/8 4:5:6', '4:05'), ('99.01.08', '1999-01-08T04:05:05.7', '04:05:00'),
  (19990108, 19990108040506, 40500), ('990108', '19990108040506', '040500');
SELECT min(id) FROM days; -- 40
SELECT count(*) FROM days WHERE day = '1999-01-08'; -- 4
SELECT count(*) FROM days WHERE at = '1999-01-08 04:05:06'; -- 4
SELECT count(*) FROM days WHERE clock = '04:05:00'; -- 4

CREATE TABLE things (
  id binary(4) PRIMARY KEY, name varchar(20) NOT NULL, exact varchar(20) COLLATE utf8mb4_bin,
  state varchar(9) CHECK (state IN ('open', 'paid')), size enum('small', 'groß') DEFAULT 'small',
  flag bit(1) DEFAULT b'1', mask bit(10), price decimal(8, 2), a int, b int,
  share decimal(8, 2) AS (a / b) STORED, label varchar(30) AS (concat(name, '/', state)) VIRTUAL,
  KEY by_name USING BTREE (name(5))
) DEFAULT CHARSET=utf8mb4;
INSERT INTO things (id, name, exact, state, size, flag, mask, price, a, b) VALUES
  (0xFF00275C, 'Tomás', 'Key', 'Open', 'groß', b'0', b'1000000101', 150, 2, 3),
  (X'FF0A0D01', "it's\n", 'key', NULL, DEFAULT, DEFAULT, 39, '1.005', 1, 4);
SELECT name FROM things WHERE id = X'FF00275C'; -- Tomás
SELECT count(*) FROM things WHERE name = 'TOMás' AND state = 'open' AND size = 'groß'; -- 1
SELECT count(*) FROM things WHERE exact = 'key'; -- 1
SELECT sum(flag + 0) * 1000 + sum(mask + 0) FROM things; -- 1556
SELECT sum(price / 4) FROM things; -- 37.7525
SELECT sum(share) FROM things; -- 0.92
SELECT count(label) FROM things; -- 1
SELECT length(name) FROM things WHERE a = 1; -- 5

CREATE TABLE bills (
  id int PRIMARY KEY AUTO_INCREMENT, since year, due date, grace int DEFAULT 1, rate float(5, 2), meta json DEFAULT (json_object()),
  plan varchar(9) AS (json_unquote(json_extract(meta, '$.plan'))), is_vip int AS (meta ->> '$.vip' = 'true'),
  is_first int AS (meta -> '$.rank' = 1), late varchar(20) AS (date_add(due, INTERVAL grace DAY))
);
INSERT INTO bills (since, due, rate, meta) VALUES
  (99, str_to_date('March 5, 2026', '%M %e, %Y'), 1.234, json_object('plan', 'gold', 'vip', true, 'rank', 1));
INSERT INTO bills (since, due) VALUES ('05', '2026/3/2' + INTERVAL 1 QUARTER);
SELECT sum(since) FROM bills; -- 4004
SELECT count(*) FROM bills WHERE plan = 'gold' AND is_vip AND is_first AND rate < 1.231; -- 1
SELECT min(late) FROM bills; -- 2026-03-06
SELECT due FROM bills WHERE json_valid(meta) AND plan IS NULL; -- 2026-06-02
