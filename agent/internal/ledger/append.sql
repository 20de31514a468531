-- Adds the events $6, which end in the link ($1, $2, $3), if the chain still ends in the hash $4.
-- They replace the intent $5, unless that is 0, and are not due if it has been settled.
WITH due AS (
  SELECT WHERE $5::bigint = 0 OR EXISTS (SELECT FROM pgpillar.intent WHERE id = $5 FOR UPDATE)
), linked AS (
  UPDATE pgpillar.chain SET name = $1, number = $2, hash = $3 WHERE hash = $4 AND EXISTS (SELECT FROM due) RETURNING true
), settled AS (
  DELETE FROM pgpillar.intent WHERE id = $5 AND EXISTS (SELECT FROM linked)
), added AS (
  INSERT INTO pgpillar.outbox (event)
  SELECT event FROM json_array_elements($6::text::json) WITH ORDINALITY e (event, position)
   WHERE EXISTS (SELECT FROM linked) ORDER BY position
)
SELECT EXISTS (SELECT FROM due), EXISTS (SELECT FROM linked)
