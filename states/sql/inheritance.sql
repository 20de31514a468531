-- Partitions and inheritance children.
SELECT inhrelid AS child, inhparent AS parent FROM pg_inherits
