-- A ledger of format 2: a managed user, an event in the outbox, an interrupted apply, a chain, a lock and a password's time.
CREATE SCHEMA pgpillar;
CREATE TABLE pgpillar.state (
  single  boolean PRIMARY KEY DEFAULT true CHECK (single),
  format  integer NOT NULL,
  cluster text    NOT NULL,
  epoch   bigint  NOT NULL DEFAULT 0,
  counter bigint  NOT NULL DEFAULT 0,
  commit  text    NOT NULL DEFAULT ''
);

CREATE TABLE pgpillar.managed (
  type     text NOT NULL,
  database text NOT NULL,
  name     text NOT NULL,
  standing text NOT NULL,
  role_oid oid  NOT NULL,
  PRIMARY KEY (type, database, name)
);

CREATE TABLE pgpillar.password (
  role       text PRIMARY KEY,
  role_oid   oid NOT NULL,
  iterations integer NOT NULL,
  salt       bytea,
  digest     bytea NOT NULL
);

CREATE TABLE pgpillar.intent (
  id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  xid      xid8,
  pid      integer NOT NULL,
  database text NOT NULL,
  before   text NOT NULL,
  events   json NOT NULL
);

CREATE TABLE pgpillar.outbox (
  id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  event json NOT NULL
);

CREATE TABLE pgpillar.lock ();

-- With no policy, this keeps out the members of pg_read_all_data and pg_write_all_data.
ALTER TABLE pgpillar.state    ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.managed  ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.password ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.intent   ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.outbox   ENABLE ROW LEVEL SECURITY;

INSERT INTO pgpillar.state VALUES (true, 2, 'main', 7, 3, 'c0ffee');
CREATE ROLE leaver LOGIN;
INSERT INTO pgpillar.managed VALUES ('user', '', 'leaver', 'declared', 0);
INSERT INTO pgpillar.outbox (event) VALUES ('{"specversion":"1.0","id":"waiting","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1",
  "subject":"user.leaver","time":"2026-12-25T12:00:00Z","datacontenttype":"application/json","data":{"actor":"master","outcome":"succeeded"}}');
INSERT INTO pgpillar.intent (xid, pid, database, before, events) VALUES (pg_current_xact_id(), 1, '', '',
  '[{"specversion":"1.0","id":"cut-off","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1",
  "time":"2026-12-25T12:00:01Z","datacontenttype":"application/json","data":{"actor":"master","outcome":"unconfirmed"}}]');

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

UPDATE pgpillar.chain SET name = 'EARLIER', number = 41, hash = 'f00d';
UPDATE pgpillar.orders SET orders = '{"locks":[{"user":"mid","by":"operator/kim","since":"2026-12-25T12:00:00Z"}]}';
ALTER ROLE mid LOGIN;
INSERT INTO pgpillar.password_time SELECT oid, rolname, '2026-12-25 12:00:00+00' FROM pg_roles WHERE rolname = 'leaver';
