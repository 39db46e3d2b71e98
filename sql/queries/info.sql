-- Figures that describe a corpus, for `info` and the Zipf plot.

-- name: words
-- Gives the number of words, the share of them that occur once, and the slope of Zipf's law.
WITH ranked AS (
    SELECT frequency, row_number() OVER (ORDER BY frequency DESC) AS rank
    FROM /*{rows}*/ _words_1
    WHERE frequency > 0
)
SELECT
    count(*) AS words,
    coalesce(avg((frequency = 1)::INTEGER), 0) AS words_seen_once,
    -- The least-squares slope of log frequency against log rank.
    if(count(*) > 1, regr_slope(ln(frequency), ln(rank)), NULL) AS zipf_slope
FROM ranked;

-- name: word_spectrum
-- Counts the words that have each frequency.
SELECT frequency::DOUBLE AS count, count(*) AS items
FROM /*{rows}*/ _words_1
WHERE frequency > 0
GROUP BY ALL
ORDER BY count DESC;

-- name: pair_spectrum
-- Counts the pairs that have each count, and the cells that they fill. With `once`, a pair of two
-- different words fills two cells.
SELECT
    count::DOUBLE AS count,
    count(*) AS items,
    count(*) + count_if(/*$once*/ true AND a <> b)::BIGINT AS cells
FROM _cells_1
JOIN /*{rows}*/ _words_1 AS w ON w.id = a
JOIN /*{columns}*/ _words_1 AS x ON x.id = b
WHERE NOT (mirrored AND /*$once*/ true)
GROUP BY _cells_1.count
ORDER BY count DESC;
