-- Sorts the hits of a concordance, and reads their fields. coocdb/queries/kwic.py finds the hits.

-- name: sorted
-- `keys` has a row for each hit: the values to sort by, and last the hit's row number, `place`.
SELECT place FROM (FROM {keys} ORDER BY ALL LIMIT $limit);

-- name: fields
SELECT {columns} FROM {documents} ORDER BY _number;
