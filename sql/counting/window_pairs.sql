-- How pairs are counted in a window.

-- name: following
-- The step that coocdb runs in SQL. `stream` holds the word ids of many documents end to end, and
-- the result has a column of `lead` for each distance.
--
-- An empty OVER () makes DuckDB stream the rows in their given order, five times as fast as
-- PARTITION BY document ORDER BY position. coocdb/counting/contexts/windows.py then drops the pairs that
-- cross a boundary, and sums the rest by sorting them, which is quicker than GROUP BY.
SELECT /*{leads}*/ (lead(word, 1, -1) OVER ())
FROM /*{stream}*/ (SELECT unnest(tokens) AS word FROM _document);

-- name: lead
-- One of those columns: the word that stands so far ahead, or -1 past the end.
lead(word, {distance}, -1) OVER ()

-- name: definition
-- What those steps add up to with the default options, in SQL alone: the rows of `counts`.
WITH following AS (
    SELECT
        word,
        list(word) OVER (
            PARTITION BY id ORDER BY position ROWS BETWEEN 1 FOLLOWING AND 5 FOLLOWING
        ) AS contexts
    FROM tokens
),
pairs AS (SELECT word, unnest(contexts) AS context FROM following),
both_ways AS (FROM pairs UNION ALL SELECT context, word FROM pairs)
SELECT word, context, count(*) AS count FROM both_ways GROUP BY word, context;
