-- From format 2 to 3. It alters no table, since the session that holds the lock has read them.
CREATE TABLE pgpillar.memory (
  single   boolean PRIMARY KEY DEFAULT true CHECK (single),
  memory   json,
  expiries timestamptz[] NOT NULL DEFAULT '{}'
);

CREATE TABLE pgpillar.source_event (
  cluster text NOT NULL,
  event   json NOT NULL
);

CREATE TABLE pgpillar.deleted_key (
  node  text NOT NULL,
  proof text PRIMARY KEY
);

INSERT INTO pgpillar.memory DEFAULT VALUES;

ALTER TABLE pgpillar.memory       ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.source_event ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.deleted_key  ENABLE ROW LEVEL SECURITY;

UPDATE pgpillar.state SET format = 3;
