-- Format 2, to which upgrade-3.sql adds. Every later format must keep the table state and its column format.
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
