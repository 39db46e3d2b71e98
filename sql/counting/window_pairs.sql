-- How pairs are counted in a window.

-- name: following
-- The step that coocdb runs in SQL. `stream` holds the word ids of many documents end to end, and
-- the line with `lead` is repeated for each distance: it gives the word that far on, or -1.
--
-- An empty OVER () makes DuckDB stream the rows in their given order, five times as fast as
-- PARTITION BY document ORDER BY position. coocdb/counting/contexts/windows.py then drops the pairs that
-- cross a boundary, and sums the rest by sorting them, which is quicker than GROUP BY.
SELECT
    word,
    lead(word, /*{distance}*/ 1, -1) OVER (),
FROM /*{stream}*/ (SELECT unnest(tokens) AS word FROM _document);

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
