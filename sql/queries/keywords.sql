-- Ranks the words that tell each group from the other side, and gives the `first` and the `last` of
-- each ranking. `counts` has the words' frequencies on both sides, and each side's tokens.

WITH counts AS (
    FROM /*{counts}*/ (
        SELECT 0 AS "group", 'oil' AS word, 9 AS count, 2 AS against_count,
            500 AS total, 800 AS against_total
    )
),
ranked AS (
    SELECT
        "group", word, count, against_count, log_likelihood, log_ratio,
        row_number() OVER (PARTITION BY "group" ORDER BY log_likelihood DESC, word) AS place,
        count(*) OVER (PARTITION BY "group") AS size
    FROM _contrasted(counts)
    WHERE log_ratio IS NOT NULL  -- it is null where a side is empty
)
SELECT * EXCLUDE (place, size) FROM ranked
WHERE place <= coalesce(/*$first*/ 10, place) OR place > size - /*$last*/ 10
ORDER BY "group", place;
