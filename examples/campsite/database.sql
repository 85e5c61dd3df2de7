-- The campsite's schema, and made-up rows whose dates lie around the day on which they are loaded.

CREATE TYPE pitch_kind AS ENUM ('tent', 'caravan', 'cabin');
CREATE TYPE booking_status AS ENUM ('confirmed', 'checked_in', 'completed', 'cancelled');
CREATE TYPE booking_rate AS ENUM ('flexible', 'saver');
CREATE TYPE payment_kind AS ENUM ('charge', 'refund', 'goodwill');
CREATE SEQUENCE booking_numbers START 1001;

CREATE TABLE guests (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  name text NOT NULL,
  email text NOT NULL UNIQUE,
  id_document text NOT NULL,
  preferences jsonb NOT NULL DEFAULT '{}',
  updated_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE pitches (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text NOT NULL UNIQUE,
  kind pitch_kind NOT NULL,
  max_guests smallint NOT NULL CHECK (max_guests > 0),
  nightly_rate numeric(8, 2) NOT NULL,
  features jsonb NOT NULL
);

CREATE TABLE bookings (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  reference text NOT NULL UNIQUE DEFAULT 'AB-' || nextval('booking_numbers'),
  guest_id uuid NOT NULL REFERENCES guests,
  pitch_id integer NOT NULL REFERENCES pitches,
  arrives_at timestamptz NOT NULL,
  nights smallint NOT NULL CHECK (nights > 0),
  party_size smallint NOT NULL CHECK (party_size > 0),
  firewood_bundles smallint NOT NULL DEFAULT 0 CHECK (firewood_bundles >= 0),
  rate booking_rate NOT NULL DEFAULT 'flexible',
  status booking_status NOT NULL DEFAULT 'confirmed',
  total numeric(10, 2) NOT NULL,
  updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON bookings (guest_id);

CREATE TABLE payments (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  booking_id uuid NOT NULL REFERENCES bookings,
  kind payment_kind NOT NULL,
  amount numeric(10, 2) NOT NULL CHECK (amount > 0),
  paid_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON payments (booking_id);

CREATE TABLE audit_log (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  action text NOT NULL,
  details jsonb NOT NULL
);

CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.updated_at := now();
  RETURN NEW;
END $$;
CREATE TRIGGER touch BEFORE UPDATE ON guests FOR EACH ROW EXECUTE FUNCTION touch();
CREATE TRIGGER touch BEFORE UPDATE ON bookings FOR EACH ROW EXECUTE FUNCTION touch();

INSERT INTO pitches (name, kind, max_guests, nightly_rate, features) VALUES
  ('Heron', 'tent', 2, 17.50, '{"power": false, "near": ["river"]}'),
  ('Otter', 'tent', 4, 21.90, '{"power": true, "near": ["river", "showers"]}'),
  ('Badger', 'caravan', 5, 29.95, '{"power": true, "near": ["gate"]}'),
  ('Kestrel', 'caravan', 6, 33.10, '{"power": true, "near": []}'),
  ('Marten', 'cabin', 4, 64.00, '{"power": true, "near": ["wood"], "stove": true}');

INSERT INTO guests (id, name, email, id_document, preferences)
SELECT md5('guest' || n)::uuid, 'Guest ' || chr(64 + n), 'guest.' || chr(96 + n) || '@example.org',
  'P' || (48151623 + n * 104729), jsonb_build_object('channel', (ARRAY['email', 'sms', 'post'])[1 + n % 3], 'news', n % 2 = 0)
FROM generate_series(1, 24) AS n;

INSERT INTO bookings (id, guest_id, pitch_id, arrives_at, nights, party_size, firewood_bundles, rate, status, total)
SELECT md5('booking' || n)::uuid, md5('guest' || 1 + n % 24)::uuid, p.id,
  date_trunc('day', now(), 'UTC') + days * interval '24 hours' + interval '14 hours', nights, 1 + n % p.max_guests, bundles,
  CASE WHEN n % 7 = 0 THEN 'saver' ELSE 'flexible' END::booking_rate,
  CASE WHEN n % 13 = 0 THEN 'cancelled' WHEN days > 0 THEN 'confirmed' WHEN days + nights >= 0 THEN 'checked_in'
    ELSE 'completed' END::booking_status,
  nights * p.nightly_rate + bundles * 6.50
FROM generate_series(1, 90) AS n
JOIN pitches p ON p.id = 1 + n % 5
CROSS JOIN LATERAL (SELECT n * 37 % 101 - 45 AS days, 1 + n * 5 % 12 AS nights, n * n % 7 AS bundles) AS stay
ORDER BY n;

INSERT INTO payments (booking_id, kind, amount, paid_at)
SELECT id, 'charge'::payment_kind, total, least(now(), arrives_at) - interval '20 days' FROM bookings
UNION ALL SELECT id, 'refund', total, least(now(), arrives_at) - interval '5 days' FROM bookings WHERE status = 'cancelled'
UNION ALL SELECT id, 'goodwill', 15, now() - interval '1 day' FROM bookings WHERE status = 'completed' AND party_size = 2;
