-- Ranks one word's contexts, best first.

-- name: stored
-- Reads the counts of an index. `word` is the word's id in `_words_1`.
WITH stored AS NOT MATERIALIZED (FROM _base_1 UNION ALL FROM _delta_1),
-- A symmetric index stores one triangle, so the word's cells lie in its row and in its column.
halves AS (
    SELECT b AS id, count FROM stored WHERE a = /*$word*/ 100
    UNION ALL
    SELECT a AS id, count FROM stored WHERE b = /*$word*/ 100 AND _symmetric_1()
),
contexts AS (SELECT id, _unscaled_1(sum(count)::BIGINT) AS count FROM halves GROUP BY id),
cells AS (
    SELECT w.word, x.word AS context, count, w.r, x.c, _total_1() AS n, _tokens_1() AS t, w.f1, x.f2
    FROM contexts
    JOIN /*{contexts}*/ _margins_1 AS x USING (id)
    JOIN _margins_1 AS w ON w.id = /*$word*/ 100
    WHERE count > 0 AND count >= /*$min_pair_count*/ 0
)
SELECT * FROM _scored(cells)
ORDER BY /*{by}*/ logdice DESC, count DESC, context
LIMIT /*$limit*/ 20;

-- name: selected_contexts
-- Takes the place of `contexts` above, if only some words are selected.
SELECT * FROM _margins_1 SEMI JOIN /*{columns}*/ _words_1 USING (id);

-- name: unhidden_contexts
-- Takes that place if words are only hidden, which needs no ranking of the vocabulary.
SELECT * FROM _margins_1 ANTI JOIN /*{hidden}*/ (SELECT 'the' AS word) USING (word);

-- name: recounted
-- Ranks counts that no index has, within each group. coocdb/queries/plan/row.py makes `cells`: for
-- each group and context, the count and the margins that `_scored` takes.
WITH cells AS (
    SELECT "group", /*$word*/ 'energy' AS word, x.word AS context, cell.* EXCLUDE ("group", id)
    FROM /*{cells}*/ (
        SELECT 0 AS "group", 7 AS id, 3 AS count, 40 r, 90 c, 4e4 n, 4e3 t, 4 f1, 9 f2
    ) AS cell
    JOIN /*{spellings}*/ _word AS x USING (id)
    WHERE count >= /*$min_pair_count*/ 0
),
ranked AS (
    SELECT *, row_number() OVER (
        PARTITION BY "group" ORDER BY /*{by}*/ logdice DESC, count DESC, context
    ) AS place
    FROM _scored(cells)
)
SELECT * EXCLUDE (place) FROM ranked
WHERE place <= coalesce(/*$limit*/ 20, place)
ORDER BY "group", place;
