-- The tables of one index. A cell has a row id `a`, a column id `b` and a count, which is the sum of
-- its rows in `_base` and `_delta`. A symmetric index stores only the triangle a >= b, and its matrix
-- is that triangle plus its transpose. The `_1` in each name stands for the index's number.

-- name: create_words
CREATE OR REPLACE {temporary} TABLE _words_1 (
    id INTEGER NOT NULL,
    word VARCHAR NOT NULL USING COMPRESSION uncompressed,
    frequency BIGINT NOT NULL,
    documents BIGINT NOT NULL,
    row_sum BIGINT NOT NULL,         -- scaled as the counts are; for units, those with the word
    column_sum BIGINT NOT NULL
);

-- name: create_cells
-- There is no key to maintain. `_base` holds each cell once, mostly in order, so that scans skip
-- most of it. A change appends its signed counts to `_delta`, and usually moves them on at once.
CREATE OR REPLACE {temporary} TABLE _base_1 (
    a INTEGER USING COMPRESSION rle,
    b INTEGER USING COMPRESSION bitpacking,
    count BIGINT USING COMPRESSION bitpacking
);
CREATE OR REPLACE {temporary} TABLE _delta_1 (
    a INTEGER USING COMPRESSION bitpacking,
    b INTEGER USING COMPRESSION bitpacking,
    count BIGINT USING COMPRESSION bitpacking
);

-- name: create_views
-- Queries read these macros and views, so they need not know the counting options.
CREATE {temporary} MACRO _symmetric_1() AS {symmetric};

-- Weights are stored as whole multiples of 1 / scale. Without them this is `stored` itself.
CREATE {temporary} MACRO _unscaled_1(stored) AS {unscaled};

-- The inputs of `_scored` in measures.sql: r and f1 for a pair's word, c and f2 for its context.
CREATE {temporary} VIEW _margins_1 AS
SELECT
    id, word, frequency,
    _unscaled_1(row_sum)::DOUBLE AS r,
    _unscaled_1(column_sum)::DOUBLE AS c,
    (CASE WHEN {counts_units} THEN row_sum ELSE frequency END)::DOUBLE AS f1,
    (CASE WHEN {counts_units} THEN column_sum ELSE frequency END)::DOUBLE AS f2
FROM _words_1;

-- Expands stored rows to the whole matrix. A triangle holds only half of each diagonal count.
CREATE {temporary} MACRO _mirrored_1(stored) AS TABLE
SELECT
    a, b,
    CASE WHEN _symmetric_1() AND a = b THEN 2 * count ELSE count END AS count,
    false AS mirrored
FROM query_table(stored)
UNION ALL
SELECT b, a, count, true FROM query_table(stored) WHERE _symmetric_1() AND a <> b;

-- name: cells
-- The whole matrix by ids, while `_delta` is empty.
CREATE OR REPLACE {temporary} VIEW _cells_1 AS
SELECT a, b, _unscaled_1(count) AS count, mirrored FROM _mirrored_1(_base_1);

-- name: cells_with_delta
-- The whole matrix while `_delta` has rows. Only that small table is grouped.
CREATE OR REPLACE VIEW _cells_1 AS
WITH summed AS NOT MATERIALIZED (
    SELECT a, b, coalesce(base.count, 0) + coalesce(delta.count, 0) AS count
    FROM _base_1 AS base
    FULL JOIN (SELECT a, b, sum(count)::BIGINT AS count FROM _delta_1 GROUP BY a, b) AS delta
        USING (a, b)
)
SELECT a, b, _unscaled_1(count) AS count, mirrored FROM _mirrored_1(summed) WHERE count <> 0;

-- name: sums
SELECT coalesce(_unscaled_1(sum(row_sum)), 0)::DOUBLE, coalesce(sum(frequency), 0) FROM _words_1;

-- name: set_totals
-- Each change writes the totals n and t of the measures into these macros. As subqueries they would
-- keep DuckDB from filtering the scans by the words of a join.
CREATE OR REPLACE {temporary} MACRO _total_1() AS {total}::DOUBLE;
CREATE OR REPLACE {temporary} MACRO _tokens_1() AS {tokens}::DOUBLE;

-- name: totals
SELECT _total_1(), _tokens_1();

-- name: drop
DROP VIEW _cells_1;
DROP VIEW _margins_1;
DROP MACRO TABLE _mirrored_1;
DROP MACRO _total_1;
DROP MACRO _tokens_1;
DROP MACRO _unscaled_1;
DROP MACRO _symmetric_1;
DROP TABLE _words_1;
DROP TABLE _base_1;
DROP TABLE _delta_1;

-- name: append_to_base
INSERT INTO _base_1 SELECT a, b, count FROM {cells};

-- name: append_to_delta
INSERT INTO _delta_1 SELECT a, b, count FROM {cells};

-- name: delta_ranges
-- This and the next three statements upsert the delta into the base. To bound the memory that this
-- takes, it is done for one range of `a` at a time, with about $size rows of the delta in each.
SELECT min(a), max(a)
FROM (SELECT a, sum(count(*)) OVER (ORDER BY a) // $size AS range FROM _delta_1 GROUP BY a)
GROUP BY range
ORDER BY range;

-- name: delete_changed_cells
-- DuckDB only marks a deleted row, whereas an UPDATE would rewrite the counts of its row group.
WITH changed AS (SELECT a, b FROM _delta_1 WHERE a BETWEEN $first AND $last)
DELETE FROM _base_1 AS base
-- The cheap join on `a` alone rules out most rows. Taking the high half of the cell's key from it
-- makes DuckDB do that join first.
USING (SELECT DISTINCT a, a::BIGINT << 32 AS high_half FROM changed) AS changed_row
WHERE base.a = changed_row.a
    AND changed_row.high_half | base.b IN (SELECT a::BIGINT << 32 | b FROM changed)
RETURNING a, b, count;

-- name: append_new_totals
INSERT INTO _base_1
SELECT a, b, sum(count) AS total
FROM (FROM _delta_1 WHERE a BETWEEN $first AND $last UNION ALL FROM {deleted})
GROUP BY a, b
HAVING total <> 0
ORDER BY a, b;

-- name: empty_delta
DELETE FROM _delta_1;

-- name: insert_words
INSERT INTO _words_1
SELECT id, word, frequency, documents, row_sum, column_sum
FROM {spellings}
JOIN (FROM {changes} ANTI JOIN _words_1 USING (id)) USING (id);

-- name: update_words
UPDATE _words_1 AS kept
SET frequency = kept.frequency + change.frequency,
    documents = kept.documents + change.documents,
    row_sum = kept.row_sum + change.row_sum,
    column_sum = kept.column_sum + change.column_sum
FROM {changes} AS change
WHERE kept.id = change.id;

-- name: delete_unused_words
DELETE FROM _words_1 WHERE frequency = 0;

-- name: words
SELECT * FROM _words_1;

-- name: statistics
SELECT id, frequency, documents, column_sum FROM _words_1 ORDER BY id;

-- name: margins
SELECT id, r, c, _total_1() AS total FROM _margins_1;

-- name: stored_rows
-- Every stored row between two ids, not yet summed.
SELECT a, b, count
FROM (FROM _base_1 UNION ALL FROM _delta_1)
WHERE a BETWEEN $lowest AND $highest AND b BETWEEN $lowest AND $highest;

-- name: stored_rows_between
-- Estimates the number of cells between two lists of words.
SELECT count(*)
FROM (FROM _base_1 UNION ALL FROM _delta_1)
WHERE a IN (SELECT id FROM {first}) AND b IN (SELECT id FROM {second})
    AND _unscaled_1(abs(count)) >= $min_pair_count;

-- name: wrong_words
-- Counts, for `check`, the words whose stored totals differ from a `fresh` count.
WITH expected AS MATERIALIZED (
    SELECT id, word, frequency, documents, row_sum, column_sum
    FROM main._word JOIN {fresh} USING (id)
)
SELECT count(DISTINCT id) FROM (
    (FROM expected EXCEPT ALL FROM _words_1) UNION ALL (FROM _words_1 EXCEPT ALL FROM expected)
);
