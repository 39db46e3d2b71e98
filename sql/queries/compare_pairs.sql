-- The pairs that tell two slices apart, from one end of the ranking. `here` and `there` have the
-- cells of each. With `within`, `there` is the whole corpus, which is not counted again: the rest
-- is that less `here`.

-- name: keep_both
-- The pairs that occur here, with their counts there. Both ends of the ranking read this.
CREATE OR REPLACE TEMPORARY TABLE _both AS
SELECT a, b, here.count AS count, coalesce(there.count, 0) AS other
FROM (FROM /*{here}*/ _cells_1 WHERE NOT (mirrored AND /*$once*/ true)) AS here
LEFT JOIN (FROM /*{there}*/ _cells_1 WHERE NOT (mirrored AND /*$once*/ true)) AS there USING (a, b);

-- name: ranked
-- A pair that is absent here ranks by its count there, so few of those can be near an end.
WITH both_slices AS (
    FROM /*{both}*/ (SELECT 7 AS a, 3 AS b, 2 AS count, 9 AS other)
    UNION ALL
    SELECT a, b, 0, count FROM /*{there}*/ _cells_1 AS there
    ANTI JOIN /*{both}*/ (SELECT 7 AS a, 3 AS b) AS here USING (a, b)
    WHERE /*$with_absent*/ true AND count >= /*$least_absent*/ 0
        AND NOT (mirrored AND /*$once*/ true)
),
counts AS (
    SELECT
        a, b, count,
        -- Weights are subtracted as the whole numbers that they are stored as.
        _unscaled_1(round((other - if(/*$within*/ false, count, 0)) * /*$scale*/ 1)::BIGINT)
            AS against_count,
        /*$here_total*/ 500 AS total,
        /*$there_total*/ 800 AS against_total
    FROM both_slices
),
-- The commoner word comes first.
labelled AS (
    SELECT
        /*$once*/ true AND (w.frequency, x.word) < (x.frequency, w.word) AS turn,
        if(turn, x.word, w.word) AS first, if(turn, w.word, x.word) AS second,
        count, against_count, log_likelihood
    FROM _contrasted(counts)
    JOIN /*{rows}*/ _words_1 AS w ON w.id = a
    JOIN /*{columns}*/ _words_1 AS x ON x.id = b
    WHERE count + against_count >= /*$min_pair_count*/ 0
        AND least(/*$here_total*/ 500, /*$there_total*/ 800) > 0
)
SELECT first AS word, second AS context, count, against_count, log_likelihood FROM labelled
ORDER BY log_likelihood /*{down}*/ DESC, word /*{up}*/ ASC, context /*{up}*/ ASC
LIMIT /*$limit*/ 20;

-- name: least_absent
-- The count from which the pairs that are absent here can be among the last rows, and how many
-- of those were found from `least` up.
SELECT coalesce(min(count), 0), count(*) FROM (
    SELECT count FROM /*{there}*/ _cells_1 AS there
    ANTI JOIN /*{both}*/ (SELECT 7 AS a, 3 AS b) AS here USING (a, b)
    WHERE count >= /*$least*/ 0 AND NOT (mirrored AND /*$once*/ true)
        AND a IN (SELECT id FROM /*{rows}*/ _words_1)
        AND b IN (SELECT id FROM /*{columns}*/ _words_1)
    ORDER BY count DESC
    LIMIT /*$limit*/ 10
);
