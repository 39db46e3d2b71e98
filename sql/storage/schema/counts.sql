-- What an index shows to any DuckDB client. index.sql has the tables and macros behind it.
--
-- `counts` and `associations` each have two texts. The first is the usual one. The second is in
-- place only while `_delta_1` has rows, as in a very large store or during a fast feed.

-- name: counts
-- Nothing is summed, and nothing is computed after the words are joined. DuckDB can then apply a
-- filter on them, or a join to some, first, and read only those words' cells.
CREATE OR REPLACE VIEW _counts_1 AS
SELECT w.word, x.word AS context, count
FROM _cells_1
JOIN _words_1 AS w ON w.id = a
JOIN _words_1 AS x ON x.id = b;

CREATE OR REPLACE VIEW _associations_1 AS
WITH cells AS (
    SELECT a, b, count, w.r, x.c, _total_1() AS n, _tokens_1() AS t, w.f1, x.f2
    FROM _cells_1
    JOIN _margins_1 AS w ON w.id = a
    JOIN _margins_1 AS x ON x.id = b
)
SELECT w.word, x.word AS context, scored.* EXCLUDE (a, b)
FROM _scored(cells) AS scored
JOIN _words_1 AS w ON w.id = a
JOIN _words_1 AS x ON x.id = b;

-- name: counts_with_delta
-- Only the small table is summed. The two meet by their words, not their ids, because DuckDB then
-- passes a filter on the words to both.
CREATE OR REPLACE VIEW _counts_1 AS
WITH base AS (
    SELECT w.word, x.word AS context, count, a, b
    FROM _mirrored_1(_base_1)
    JOIN _words_1 AS w ON w.id = a
    JOIN _words_1 AS x ON x.id = b
),
delta AS (
    SELECT
        w.word, x.word AS context, sum(count)::BIGINT AS count,
        any_value(a) AS a, any_value(b) AS b
    FROM _mirrored_1(_delta_1)
    JOIN _words_1 AS w ON w.id = a
    JOIN _words_1 AS x ON x.id = b
    GROUP BY ALL
),
summed AS (
    SELECT
        word, context, coalesce(base.count, 0) + coalesce(delta.count, 0) AS stored,
        coalesce(base.a, delta.a) AS a, coalesce(base.b, delta.b) AS b
    FROM base FULL JOIN delta USING (word, context)
)
SELECT word, context, _unscaled_1(stored) AS count, a, b FROM summed WHERE stored <> 0;

CREATE OR REPLACE VIEW _associations_1 AS
WITH cells AS (
    SELECT cell.word, context, count, w.r, x.c, _total_1() AS n, _tokens_1() AS t, w.f1, x.f2
    FROM _counts_1 AS cell
    JOIN _margins_1 AS w ON w.id = a
    JOIN _margins_1 AS x ON x.id = b
)
FROM _scored(cells);

-- name: publish
CREATE SCHEMA IF NOT EXISTS /*{schema}*/ main;

CREATE OR REPLACE VIEW /*{schema}*/ main.vocabulary AS
SELECT word, frequency, documents FROM main._words_1 ORDER BY frequency DESC, word;

CREATE OR REPLACE VIEW /*{schema}*/ main.counts AS
SELECT word, context, count FROM main._counts_1;

CREATE OR REPLACE VIEW /*{schema}*/ main.associations AS FROM main._associations_1;

-- A macro finds names where it is called, so it names only what is in `main`.
CREATE OR REPLACE MACRO /*{schema}*/ main.collocates(node) AS TABLE
FROM main._associations_1 WHERE word = node ORDER BY logdice DESC, context;

-- name: drop
DROP SCHEMA {schema} CASCADE;
DROP VIEW _associations_1;
DROP VIEW _counts_1;
