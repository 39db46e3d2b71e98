-- Scores and ranks phrases. coocdb/analysis/phrases.py counts the n-grams.

-- name: cohesive
-- Keeps the n-grams that have a high NPMI wherever they are split. `splits` has a row for each way
-- of splitting one: the n-gram's number `place`, its count, and the frequencies r and c of its two
-- halves. Only NPMI is used, so the other inputs of `_scored` just repeat those. The score also uses
-- the count: NPMI alone would put rare names first, and the count alone would put boilerplate first.
WITH cells AS (
    SELECT *, /*$tokens*/ 1e6::DOUBLE AS n, n AS t, r AS f1, c AS f2
    FROM /*{splits}*/ (SELECT 0 AS place, 30 AS count, 400::DOUBLE AS r, 50::DOUBLE AS c)
)
SELECT place, min(npmi) ^ 2 * log2(count) AS score FROM _scored(cells)
GROUP BY place, count
HAVING min(npmi) >= 0.5;

-- name: best
SELECT * FROM {phrases} ORDER BY score DESC, phrase LIMIT $limit;
