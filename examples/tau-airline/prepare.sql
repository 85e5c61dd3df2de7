-- The benchmark's three JSON files load as users, flights and reservations, with nested values as
-- JSON text. This turns them into keyed tables, so that every tool and rule is an indexed lookup.

CREATE TABLE profiles (
  id               TEXT PRIMARY KEY,
  first_name       TEXT NOT NULL,
  last_name        TEXT NOT NULL,
  dob              TEXT NOT NULL,
  email            TEXT NOT NULL,
  membership       TEXT NOT NULL CHECK (membership IN ('regular', 'silver', 'gold')),
  address          TEXT NOT NULL,
  saved_passengers TEXT NOT NULL
);
CREATE TABLE payment_methods (
  user_id   TEXT NOT NULL REFERENCES profiles,
  id        TEXT NOT NULL,
  source    TEXT NOT NULL CHECK (source IN ('credit_card', 'gift_card', 'certificate')),
  amount    NUMERIC,
  brand     TEXT,
  last_four TEXT,
  PRIMARY KEY (user_id, id)
);
CREATE TABLE schedule (
  flight_number TEXT PRIMARY KEY,
  origin        TEXT NOT NULL,
  destination   TEXT NOT NULL,
  departs       TEXT NOT NULL,
  arrives       TEXT NOT NULL -- ends in +1 when it is the next day
);
CREATE TABLE departures (
  flight_number TEXT NOT NULL REFERENCES schedule,
  date          TEXT NOT NULL,
  status        TEXT NOT NULL CHECK (status IN ('available', 'on time', 'delayed', 'flying', 'landed', 'cancelled')),
  late          INTEGER NOT NULL, -- it left or arrived behind schedule, or is expected to
  PRIMARY KEY (flight_number, date)
);
CREATE TABLE fares (
  flight_number TEXT NOT NULL,
  date          TEXT NOT NULL,
  cabin         TEXT NOT NULL CHECK (cabin IN ('basic_economy', 'economy', 'business')),
  seats         INTEGER NOT NULL,
  price         NUMERIC NOT NULL,
  PRIMARY KEY (flight_number, date, cabin),
  FOREIGN KEY (flight_number, date) REFERENCES departures
);
CREATE TABLE bookings (
  id               TEXT PRIMARY KEY,
  user_id          TEXT NOT NULL REFERENCES profiles,
  origin           TEXT NOT NULL,
  destination      TEXT NOT NULL,
  flight_type      TEXT NOT NULL CHECK (flight_type IN ('one_way', 'round_trip')),
  cabin            TEXT NOT NULL CHECK (cabin IN ('basic_economy', 'economy', 'business')),
  created_at       TEXT NOT NULL,
  total_baggages   INTEGER NOT NULL CHECK (total_baggages >= 0),
  nonfree_baggages INTEGER NOT NULL CHECK (nonfree_baggages >= 0),
  insurance        TEXT NOT NULL CHECK (insurance IN ('yes', 'no')),
  status           TEXT CHECK (status IN ('cancelled')),
  -- The benchmark's results go on showing the first cabin after a flight update. Rules read this one.
  new_cabin        TEXT CHECK (new_cabin IN ('basic_economy', 'economy', 'business')),
  -- Kept here because a claim outlives the leg that a flight update replaces.
  had_cancellation INTEGER NOT NULL DEFAULT 0,
  had_delay        INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE legs (
  booking_id    TEXT NOT NULL REFERENCES bookings,
  position      INTEGER NOT NULL,
  flight_number TEXT NOT NULL,
  date          TEXT NOT NULL,
  price         NUMERIC NOT NULL,
  PRIMARY KEY (booking_id, position),
  FOREIGN KEY (flight_number, date) REFERENCES departures
);
CREATE TABLE passengers (
  id         INTEGER PRIMARY KEY,
  booking_id TEXT NOT NULL REFERENCES bookings,
  first_name TEXT NOT NULL,
  last_name  TEXT NOT NULL,
  dob        TEXT NOT NULL
);
CREATE TABLE payments (
  id         INTEGER PRIMARY KEY,
  booking_id TEXT NOT NULL REFERENCES bookings,
  method_id  TEXT NOT NULL, -- no foreign key: a certificate leaves the profile once it is used
  amount     NUMERIC NOT NULL
);

INSERT INTO profiles
SELECT key, name ->> 'first_name', name ->> 'last_name', dob, email, membership, address, saved_passengers
FROM users ORDER BY rowid;

INSERT INTO payment_methods
SELECT u.key, m.key, m.value ->> 'source', m.value ->> 'amount', m.value ->> 'brand', m.value ->> 'last_four'
FROM users u, json_each(u.payment_methods) m;

INSERT INTO schedule
SELECT key, origin, destination, scheduled_departure_time_est, scheduled_arrival_time_est
FROM flights ORDER BY rowid;

INSERT INTO departures
SELECT f.key, d.key, d.value ->> 'status', CASE d.value ->> 'status'
  WHEN 'delayed' THEN 1 WHEN 'available' THEN 0 WHEN 'on time' THEN 0
  ELSE coalesce(
    d.value ->> 'actual_departure_time_est' > d.key || 'T' || f.scheduled_departure_time_est
    OR coalesce(d.value ->> 'actual_arrival_time_est', d.value ->> 'estimated_arrival_time_est')
       > date(d.key, (f.scheduled_arrival_time_est LIKE '%+1') || ' days') || 'T' || substr(f.scheduled_arrival_time_est, 1, 8),
    0) END
FROM flights f, json_each(f.dates) d;

INSERT INTO fares
SELECT f.key, d.key, p.key, d.value ->> ('$.available_seats.' || p.key), p.value
FROM flights f, json_each(f.dates) d, json_each(d.value, '$.prices') p;

INSERT INTO bookings (id, user_id, origin, destination, flight_type, cabin, created_at, total_baggages, nonfree_baggages, insurance)
SELECT key, user_id, origin, destination, flight_type, cabin, created_at, total_baggages, nonfree_baggages, insurance
FROM reservations ORDER BY rowid;

INSERT INTO legs
SELECT r.key, l.key, l.value ->> 'flight_number', l.value ->> 'date', l.value ->> 'price'
FROM reservations r, json_each(r.flights) l;

INSERT INTO passengers (booking_id, first_name, last_name, dob)
SELECT r.key, p.value ->> 'first_name', p.value ->> 'last_name', p.value ->> 'dob'
FROM reservations r, json_each(r.passengers) p;

INSERT INTO payments (booking_id, method_id, amount)
SELECT r.key, p.value ->> 'payment_id', p.value ->> 'amount'
FROM reservations r, json_each(r.payment_history) p;

UPDATE bookings SET had_cancellation = 1
WHERE id IN (SELECT booking_id FROM legs CROSS JOIN departures USING (flight_number, date) WHERE status = 'cancelled');
UPDATE bookings SET had_delay = 1
WHERE id IN (SELECT booking_id FROM legs CROSS JOIN departures USING (flight_number, date) WHERE late);

DROP TABLE users;
DROP TABLE flights;
DROP TABLE reservations;

CREATE INDEX schedule_by_route ON schedule (origin, destination);
CREATE INDEX departures_leaving ON departures (date) WHERE status = 'on time';
CREATE INDEX bookings_by_user ON bookings (user_id);
CREATE INDEX passengers_by_booking ON passengers (booking_id);
CREATE INDEX payments_by_booking ON payments (booking_id);

-- What the tools return.

CREATE VIEW booking_records AS
SELECT b.id, json_patch(json_object(
  'reservation_id', b.id, 'user_id', b.user_id, 'origin', b.origin, 'destination', b.destination,
  'flight_type', b.flight_type, 'cabin', b.cabin,
  'flights', json((
    SELECT json_group_array(json_object(
      'origin', origin, 'destination', destination, 'flight_number', flight_number, 'date', date, 'price', price))
    FROM (SELECT s.origin, s.destination, flight_number, l.date, l.price
          FROM legs l JOIN schedule s USING (flight_number) WHERE l.booking_id = b.id ORDER BY l.position))),
  'passengers', json((
    SELECT json_group_array(json_object('first_name', first_name, 'last_name', last_name, 'dob', dob))
    FROM (SELECT first_name, last_name, dob FROM passengers WHERE booking_id = b.id ORDER BY id))),
  'payment_history', json((
    SELECT json_group_array(json_object('payment_id', method_id, 'amount', amount))
    FROM (SELECT method_id, amount FROM payments WHERE booking_id = b.id ORDER BY id))),
  'created_at', b.created_at, 'total_baggages', b.total_baggages, 'nonfree_baggages', b.nonfree_baggages,
  'insurance', b.insurance), json_object('status', b.status)) AS record
FROM bookings b;

CREATE VIEW flights_on_sale AS
SELECT s.rowid AS position, s.flight_number, s.origin, s.destination, s.departs, s.arrives, d.date, json_object(
  'flight_number', s.flight_number, 'origin', s.origin, 'destination', s.destination,
  'scheduled_departure_time_est', s.departs, 'scheduled_arrival_time_est', s.arrives, 'status', d.status,
  'available_seats', json((SELECT json_group_object(cabin, seats) FROM fares WHERE flight_number = d.flight_number AND date = d.date)),
  'prices', json((SELECT json_group_object(cabin, price) FROM fares WHERE flight_number = d.flight_number AND date = d.date))) AS record
FROM schedule s CROSS JOIN departures d USING (flight_number) WHERE d.status = 'available';

-- What the rules and requests share.

CREATE VIEW cabins (cabin, name, bags) AS
SELECT value ->> 0, value ->> 1, key
FROM json_each('[["basic_economy", "basic economy"], ["economy", "economy"], ["business", "business"]]');

-- Free bags for each passenger: one more for each step up in membership or in cabin, three at most.
CREATE VIEW allowances AS
SELECT u.id AS user_id, c.cabin, c.name AS cabin_name,
       min(3, c.bags + CASE u.membership WHEN 'gold' THEN 2 WHEN 'silver' THEN 1 ELSE 0 END) AS free_each
FROM profiles u CROSS JOIN cabins c;

CREATE VIEW leg_states AS
SELECT l.booking_id, l.position, l.flight_number, l.date, l.price, d.status
FROM legs l CROSS JOIN departures d USING (flight_number, date);

-- A reservation as it stands now.
CREATE VIEW trips AS
SELECT b.id, b.user_id, b.origin, b.destination, b.flight_type, b.created_at, b.insurance, b.status,
       b.total_baggages, b.had_cancellation, b.had_delay,
       coalesce(b.new_cabin, b.cabin) AS cabin, b.new_cabin IS NOT NULL AS changed,
       (SELECT count(*) FROM passengers WHERE booking_id = b.id) AS party,
       EXISTS (SELECT 1 FROM leg_states WHERE booking_id = b.id AND status IN ('landed', 'flying')) AS flown,
       EXISTS (SELECT 1 FROM leg_states WHERE booking_id = b.id AND status = 'cancelled') AS airline_cancelled,
       b.status IS NULL AND (SELECT min(status = 'available') FROM leg_states WHERE booking_id = b.id) AS upcoming
FROM bookings b;

-- Every certificate that a disrupted reservation could earn, and whether its holder qualifies.
CREATE VIEW claims AS
SELECT t.user_id, t.id AS booking_id, k.key AS kind, k.value * t.party AS amount, t.flown, t.changed, t.status,
       u.membership <> 'regular' OR t.insurance = 'yes' OR t.cabin = 'business' AS qualifies
FROM trips t CROSS JOIN profiles u ON u.id = t.user_id CROSS JOIN json_each('{"cancellation": 100, "delay": 50}') k
WHERE iif(k.key = 'delay', t.had_delay, t.had_cancellation);

-- What the requests draw on.

-- A party of one to six: the user, then invented companions.
CREATE VIEW parties AS
SELECT u.id AS user_id, n.value AS size,
       (SELECT json_group_array(json_object('first_name', value ->> 0, 'last_name', value ->> 1, 'dob', value ->> 2))
        FROM json_each(json_replace(c.people, '$[0]', json_array(u.first_name, u.last_name, u.dob))) WHERE key < n.value) AS passengers,
       (SELECT group_concat(iif(key = 0, 'myself', printf('%s %s (born %s)', value ->> 0, value ->> 1, value ->> 2)), ' and ')
        FROM json_each(c.people) WHERE key < n.value) AS names
FROM profiles u CROSS JOIN json_each('[1, 2, 5, 6]') n CROSS JOIN (SELECT '[null,
  ["Odile", "Marsh", "1984-02-11"], ["Teo", "Marsh", "1986-09-30"], ["Bruna", "Keel", "1979-12-04"],
  ["Anselm", "Keel", "1975-06-21"], ["Yara", "Finch", "1993-03-17"]]' AS people) c;

-- Seats that a user might book: one flight and day, picked by date of birth, in each cabin with room.
CREATE VIEW offers AS
SELECT a.user_id, s.flight_number, s.origin, s.destination, f.date, a.cabin, a.cabin_name, a.free_each, f.seats, f.price,
       json_array(json_object('flight_number', s.flight_number, 'date', f.date)) AS flights
FROM profiles u
CROSS JOIN schedule s ON s.rowid = 1 + CAST(julianday(u.dob) AS INTEGER) % (SELECT max(rowid) FROM schedule)
CROSS JOIN allowances a ON a.user_id = u.id
CROSS JOIN fares f ON f.flight_number = s.flight_number AND f.cabin = a.cabin
  AND f.date = date('2024-05-17', (CAST(julianday(u.dob) AS INTEGER) % 13) || ' days');

-- An upcoming trip with its last leg swapped for a flight from the same airport two days later.
CREATE VIEW swaps AS
SELECT t.user_id, t.id AS booking_id, t.cabin, t.flight_type, l.flight_number AS old_flight, l.date AS old_date,
       s.flight_number, f.date, s.origin, s.destination, s.destination = old.destination AS same_route,
       (f.price - l.price) * t.party AS difference,
       (SELECT json_group_array(json_object(
          'flight_number', iif(position = l.position, s.flight_number, flight_number),
          'date', iif(position = l.position, f.date, date)))
        FROM (SELECT position, flight_number, date FROM legs WHERE booking_id = t.id ORDER BY position)) AS flights
FROM trips t
CROSS JOIN legs l ON l.booking_id = t.id AND l.position = (SELECT max(position) FROM legs WHERE booking_id = t.id)
CROSS JOIN schedule old ON old.flight_number = l.flight_number
CROSS JOIN schedule s ON s.flight_number IN (l.flight_number, (
  SELECT flight_number FROM schedule
  WHERE origin = old.origin AND destination NOT IN (old.destination, t.origin, t.destination) LIMIT 1))
CROSS JOIN fares f ON f.flight_number = s.flight_number AND f.date = date(l.date, '+2 days') AND f.cabin = t.cabin
WHERE t.upcoming AND f.seats >= t.party;

-- The first credit card in each profile that has one.
CREATE VIEW main_cards AS
SELECT m.user_id, m.id FROM payment_methods m
WHERE m.id = (SELECT min(id) FROM payment_methods WHERE user_id = m.user_id AND source = 'credit_card');
