-- Ranks one word's contexts by how they differ between two slices, and gives the `first` and the
-- `last` of them. `cells` has the word's count with each context, in the groups 0 and 1.

WITH both_slices AS (
    SELECT
        id,
        coalesce(max(count) FILTER ("group" = 0), 0) AS count,
        coalesce(max(count) FILTER ("group" = 1), 0) AS against_count
    FROM /*{cells}*/ (SELECT unnest([0, 1]) AS "group", 7 AS id, unnest([9, 2]) AS count)
    GROUP BY id
),
counts AS (
    SELECT
        word AS context, count, against_count,
        /*$here_total*/ 500 AS total, /*$there_total*/ 800 AS against_total
    FROM both_slices JOIN /*{spellings}*/ _word USING (id)
    WHERE count + against_count >= /*$min_pair_count*/ 0
),
ranked AS (
    SELECT
        context, count, against_count, log_likelihood,
        row_number() OVER (ORDER BY log_likelihood DESC, context) AS place
    FROM _contrasted(counts)
)
SELECT * EXCLUDE (place) FROM ranked
QUALIFY place <= coalesce(/*$first*/ 10, place) OR place > count(*) OVER () - /*$last*/ 10
ORDER BY place;
