-- What format 2 has beyond format 1, as it was written: a chain under way, a lock and a password's time.
CREATE TABLE pgpillar.chain (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  name   text   NOT NULL DEFAULT '',
  number bigint NOT NULL DEFAULT 0,
  hash   text   NOT NULL DEFAULT ''
);

CREATE TABLE pgpillar.orders (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  orders json NOT NULL DEFAULT '{}',
  shut   json NOT NULL DEFAULT '[]'
);

CREATE TABLE pgpillar.password_time (
  role_oid oid PRIMARY KEY,
  role     text NOT NULL,
  set_at   timestamptz NOT NULL
);

INSERT INTO pgpillar.chain DEFAULT VALUES;
INSERT INTO pgpillar.orders DEFAULT VALUES;

ALTER TABLE pgpillar.chain         ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.orders        ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.password_time ENABLE ROW LEVEL SECURITY;

UPDATE pgpillar.state SET format = 2;
UPDATE pgpillar.chain SET name = 'EARLIER', number = 41, hash = 'f00d';
UPDATE pgpillar.orders SET orders = '{"locks":[{"user":"mid","by":"operator/kim","since":"2026-12-25T12:00:00Z"}]}';
ALTER ROLE mid LOGIN;
INSERT INTO pgpillar.password_time SELECT oid, rolname, '2026-12-25 12:00:00+00' FROM pg_roles WHERE rolname = 'leaver';
