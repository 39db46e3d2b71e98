-- Gives a pair's count, rate and measures in each group. `points` lists the groups and contexts
-- that are wanted, and `cells` has those that occur, as in collocates.sql.

WITH points AS (
    SELECT *, row_number() OVER () AS place
    FROM /*{points}*/ (SELECT 0 AS "group", 7 AS id, 'oil' AS term, 5000 AS tokens)
),
cells AS (
    FROM /*{cells}*/ (SELECT 0 AS "group", 7 AS id, 3 AS count, 40 r, 90 c, 4e4 n, 4e3 t, 4 f1, 9 f2)
)
SELECT
    "group", term AS context, coalesce(count, 0) AS count, tokens,
    coalesce(count, 0) * (1e6 / greatest(tokens, 1)) AS per_million,
    scored.* EXCLUDE ("group", id, count)
FROM points LEFT JOIN _scored(cells) AS scored USING ("group", id)
ORDER BY place;
