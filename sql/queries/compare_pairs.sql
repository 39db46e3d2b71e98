-- Ranks the pairs that tell two slices apart. `here` and `there` have the cells of each. With
-- `subtracts`, `there` has those of the whole corpus, and the other slice is that less `here`.
-- With `once`, (a, b) and (b, a) are the same pair, and the mirrored one is left out.

-- name: keep_both
-- Keeps the pairs that occur here, with their counts there, for both ends of the ranking to read.
CREATE OR REPLACE TEMPORARY TABLE _both AS
SELECT a, b, here.count AS count, coalesce(there.count, 0) AS other
FROM (FROM /*{here}*/ _cells_1 WHERE NOT (mirrored AND /*$once*/ true)) AS here
LEFT JOIN (FROM /*{there}*/ _cells_1 WHERE NOT (mirrored AND /*$once*/ true)) AS there USING (a, b);

-- name: ranked
-- Gives one end of the ranking, by `down` and `up`. A pair that is absent here is scored only
-- `with_absent`, and if its count there is at least `least_absent`.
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
        _unscaled_1(round((other - if(/*$subtracts*/ false, count, 0)) * /*$scale*/ 1)::BIGINT)
            AS against_count,
        /*$here_total*/ 500 AS total,
        /*$there_total*/ 800 AS against_total
    FROM both_slices
),
-- The commoner word comes first.
labelled AS (
    SELECT
        /*$once*/ true AND (w.frequency, x.word) < (x.frequency, w.word) AS swap,
        if(swap, x.word, w.word) AS first, if(swap, w.word, x.word) AS second,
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
-- Takes the `limit` pairs that are absent here and commonest there, with a count of `least` or more.
-- Gives the lowest of their counts, and how many were found.
SELECT coalesce(min(count), 0), count(*) FROM (
    SELECT count FROM /*{there}*/ _cells_1 AS there
    ANTI JOIN /*{both}*/ (SELECT 7 AS a, 3 AS b) AS here USING (a, b)
    WHERE count >= /*$least*/ 0 AND NOT (mirrored AND /*$once*/ true)
        AND a IN (SELECT id FROM /*{rows}*/ _words_1)
        AND b IN (SELECT id FROM /*{columns}*/ _words_1)
    ORDER BY count DESC
    LIMIT /*$limit*/ 10
);
