-- Gives the count and the measures of each listed pair, in order. `a` and `b` are the words' ids.

WITH given AS MATERIALIZED (
    SELECT *, row_number() OVER () AS place
    FROM /*{pairs}*/ (SELECT 'oil' AS word, 'gas' AS context, 7 AS a, 100 AS b)
),
-- A symmetric index stores each pair once, with the greater id first.
wanted AS (
    SELECT
        CASE WHEN _symmetric_1() THEN greatest(a, b) ELSE a END AS a,
        CASE WHEN _symmetric_1() THEN least(a, b) ELSE b END AS b
    FROM given
),
found AS MATERIALIZED (
    SELECT a, b, sum(count)::BIGINT AS count
    FROM (FROM _base_1 UNION ALL FROM _delta_1)
    -- Cells are sorted by `a`, so this join is cheap, and it leaves few rows for the next.
    JOIN (SELECT DISTINCT a FROM wanted) USING (a)
    SEMI JOIN wanted USING (a, b)
    GROUP BY a, b
),
cells AS (
    SELECT
        a, b, _unscaled_1(count) AS count, w.r, x.c,
        _total_1() AS n, _tokens_1() AS t, w.f1, x.f2
    FROM _mirrored_1(found)
    JOIN _margins_1 AS w ON w.id = a
    JOIN _margins_1 AS x ON x.id = b
    WHERE count <> 0
)
SELECT word, context, coalesce(count, 0) AS count, scored.* EXCLUDE (a, b, count)
FROM given LEFT JOIN _scored(cells) AS scored USING (a, b)
ORDER BY place;
