-- From format 1 to 2. It alters no table, since the session that holds the lock has read them.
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
