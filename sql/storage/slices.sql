-- The documents that a user's condition or grouping picks.

-- name: all
SELECT number, length FROM main._document ORDER BY number;

-- name: matching
-- SQL would take any number for true, and a slip such as `--where year` would match everything.
SELECT _number AS number, length::INTEGER AS length FROM {documents} AS documents
WHERE if(
    typeof({expression}) IN ('BOOLEAN', '"NULL"'),
    {expression},
    error('this is a value, not a condition')
)
ORDER BY _number;

-- name: listed
SELECT * FROM main._document WHERE number IN (SELECT number FROM {numbers});

-- name: grouped
SELECT "group", list(number ORDER BY number) AS numbers, list(length ORDER BY number) AS lengths
FROM (
    -- An unnested list puts a document in several groups, but in each only once.
    SELECT DISTINCT {expression} AS "group", _number AS number, length
    FROM {documents} AS documents
)
GROUP BY "group"
ORDER BY "group";

-- name: sampling_units
-- Ranks documents by a value, from 0. The ranks do not depend on the order in which they were added.
SELECT dense_rank() OVER (ORDER BY value, alone) - 1 AS unit, value IS NULL AS is_alone
FROM (
    SELECT _number, value, if(value IS NULL, id, '') AS alone
    FROM (SELECT _number, id, {expression} AS value FROM {documents} AS documents)
)
ORDER BY _number;

-- name: incoming
-- Gives a batch that is not yet stored the columns of a stored one, so that --where can test it.
SELECT *, len(tokens) AS length, now() AS added_at FROM {documents};
