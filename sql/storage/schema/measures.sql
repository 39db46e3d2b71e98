-- Every measure of association, written once for the views, the commands and the exports.

-- What one cell of a 2 x 2 table adds to G², given its expected count e and its excess d over that.
-- Near independence the logarithm would cancel to noise, so its series takes over.
CREATE OR REPLACE MACRO _deviance(e, d) AS
    CASE
        WHEN e <= 0 THEN 0
        WHEN e + d <= e * 1e-12 THEN e
        WHEN abs(d) < e * 1e-3 THEN d * d / e * (0.5 - d / e * (1 / 6 - d / e / 12))
        ELSE (e + d) * ln(1 + d / e) - d
    END;

-- Adds the measures to a table or CTE of pairs. Besides its `count`, each pair needs these doubles:
--   r, c    the sums of its row and of its column in the matrix
--   n       the sum of the whole matrix
--   f1, f2  the frequencies of its two words
--   t       the number of tokens
-- They are left out of the result. DuckDB computes only the measures that a query uses.
CREATE OR REPLACE MACRO _scored(pairs) AS TABLE
SELECT
    * EXCLUDE (o, r, c, n, t, f1, f2, e, d, e12, e21, e22),
    e AS expected,
    log2(o / e) AS pmi,
    CASE WHEN o >= n THEN 1 ELSE log2(o / e) / log2(n / o) END AS npmi,
    o / e AS lift,
    o / n AS support,
    o / r AS confidence,
    d / sqrt(o) AS t_score,
    -- Dunning (1993). The mirrored cells are added first, so that (a, b) and (b, a) round alike.
    2 * sign(d) * (
        (_deviance(e12, -d) + _deviance(e21, -d)) + _deviance(e, d) + _deviance(e22, d)
    ) AS log_likelihood,
    CASE WHEN e22 > 0 THEN d * abs(d) * n / (e * e22) ELSE 0 END AS chi_square,
    o / (r + c - o) AS jaccard,
    -- Rychlý (2008).
    14 + log2(2 * o / (f1 + f2)) AS logdice,
    -- As concordancers report them: with no regard to the window's width.
    log2(o * t / (f1 * f2)) AS mi,
    log2(o * t / (f1 * f2)) + 2 * log2(o) AS mi3
FROM (
    SELECT
        *,
        count::DOUBLE AS o,
        r * c / n AS e,
        (count * n - r * c) / n AS d,
        r * (n - c) / n AS e12,
        c * (n - r) / n AS e21,
        (n - r) * (n - c) / n AS e22
    FROM query_table(pairs)
);

-- Compares two slices. Each word or pair has a `count` out of a `total` in one, and an `against_count`
-- out of an `against_total` in the other. These four numbers make the 2 x 2 table that is scored.
CREATE OR REPLACE MACRO _contrasted(items) AS TABLE
WITH tables AS (
    SELECT
        * EXCLUDE (total, against_total),
        -- Hardie (2014).
        log2(coalesce(nullif(count, 0), 0.5) / nullif(total, 0))
        - log2(coalesce(nullif(against_count, 0), 0.5) / nullif(against_total, 0)) AS log_ratio,
        total::DOUBLE AS r,
        (count + against_count)::DOUBLE AS c,
        r + against_total AS n,
        n AS t,
        r AS f1,
        c AS f2
    FROM query_table(items)
)
FROM _scored(tables);

-- The score by which --rank-by picks the top words.
CREATE OR REPLACE MACRO _rank(rank_by, frequency, documents, all_documents) AS
    CASE rank_by WHEN 'tfidf' THEN frequency * ln(all_documents / documents) ELSE frequency END;
