-- Ranks the pairs of an index. While they are sorted, each word is only its `place` in the order
-- of the vocabulary, which also breaks ties. Only the winners are joined to their spellings.

-- name: top
-- Gives the best pairs of all. With `once`, (a, b) and (b, a) are the same pair, listed once.
WITH placed AS MATERIALIZED (
    SELECT *, row_number() OVER (
        ORDER BY CASE /*$order*/ 'frequency' WHEN 'frequency' THEN frequency END DESC, word
    )::INTEGER AS place
    FROM _margins_1
    WHERE id IN (SELECT id FROM /*{rows}*/ _words_1 UNION ALL SELECT id FROM /*{columns}*/ _words_1)
),
rows AS MATERIALIZED (FROM placed SEMI JOIN /*{rows}*/ _words_1 USING (id)),
columns AS MATERIALIZED (FROM placed SEMI JOIN /*{columns}*/ _words_1 USING (id)),
selected AS (
    SELECT
        w.place AS first, x.place AS second, count, w.r, x.c, w.f1, x.f2,
        -- The earlier word comes first, or else the word that gives the higher confidence.
        /*$once*/ true AND CASE
            WHEN /*$by_confidence*/ false AND w.r <> x.c THEN w.r > x.c
            ELSE w.place > x.place
        END AS swap
    FROM /*{cells}*/ _cells_1
    JOIN rows AS w ON w.id = a
    JOIN columns AS x ON x.id = b
    WHERE count >= /*$min_pair_count*/ 0 AND NOT (mirrored AND /*$once*/ true)
),
cells AS (
    SELECT
        if(swap, second, first) AS first, if(swap, first, second) AS second, count,
        if(swap, c, r) AS r, if(swap, r, c) AS c, _total_1() AS n, _tokens_1() AS t, f1, f2
    FROM selected
),
winners AS (
    SELECT first, second, count FROM _scored(cells)
    ORDER BY /*{by}*/ count DESC, count DESC, first, second
    LIMIT /*$limit*/ 20
),
labelled AS (
    SELECT
        w.word, x.word AS context, count, first, second, w.r, x.c,
        _total_1() AS n, _tokens_1() AS t, w.f1, x.f2
    FROM winners
    JOIN placed AS w ON w.place = first
    JOIN placed AS x ON x.place = second
)
SELECT * EXCLUDE (first, second) FROM _scored(labelled)
ORDER BY /*{by}*/ count DESC, count DESC, first, second;

-- name: per_word
-- Gives each word's best contexts, as `collocates` does. Sorting every cell would be slow, so a
-- first pass finds the score that each word's last winner has, and only cells as good are sorted.
WITH rows AS MATERIALIZED (
    SELECT *, row_number() OVER (
        ORDER BY CASE /*$order*/ 'frequency' WHEN 'frequency' THEN frequency END DESC, word
    )::INTEGER AS place
    FROM _margins_1 SEMI JOIN /*{rows}*/ _words_1 USING (id)
),
columns AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY word)::INTEGER AS place
    FROM _margins_1 SEMI JOIN /*{columns}*/ _words_1 USING (id)
),
cells AS NOT MATERIALIZED (
    SELECT
        w.place AS first, x.place AS second, count, w.r, x.c,
        _total_1() AS n, _tokens_1() AS t, w.f1, x.f2
    FROM /*{cells}*/ _cells_1
    JOIN rows AS w ON w.id = a
    JOIN columns AS x ON x.id = b
    WHERE count >= /*$min_pair_count*/ 0
),
thresholds AS (
    SELECT first, max(/*{by}*/ count, least(/*$per_word*/ 3, 1000))[/*$per_word*/ 3] AS threshold
    FROM _scored(cells)
    GROUP BY first
),
winners AS (
    SELECT first, second, count, row_number() OVER (
        PARTITION BY first ORDER BY /*{by}*/ count DESC, count DESC, second
    ) AS rank
    FROM _scored(cells) JOIN thresholds USING (first)
    WHERE threshold IS NULL OR /*{by}*/ count >= threshold
    QUALIFY rank <= /*$per_word*/ 3
),
labelled AS (
    SELECT
        w.word, x.word AS context, count, first, rank, w.r, x.c,
        _total_1() AS n, _tokens_1() AS t, w.f1, x.f2
    FROM winners
    JOIN rows AS w ON w.place = first
    JOIN columns AS x ON x.place = second
)
SELECT * EXCLUDE (first, rank) FROM _scored(labelled)
ORDER BY first, rank
LIMIT /*$limit*/ 20;

-- name: keep_document_frequencies
-- Keeps the pairs that occur in --min-documents documents, both ways round if they are symmetric.
CREATE OR REPLACE TEMPORARY TABLE _pair_documents AS SELECT a, b, count AS documents FROM {cells};
INSERT INTO _pair_documents
SELECT b, a, documents FROM _pair_documents WHERE {symmetric} AND a <> b;

-- name: cells_in_enough_documents
-- Takes the place of `cells` in `top` and `per_word`.
SELECT * FROM _cells_1 SEMI JOIN _pair_documents USING (a, b);

-- name: with_documents
-- Adds the column `documents` to the answer of `top` or `per_word`.
SELECT pair.word, context, count, found.documents, pair.* EXCLUDE (word, context, count, place)
FROM (SELECT *, row_number() OVER () AS place FROM {pairs}) AS pair
JOIN _words_1 AS w ON w.word = pair.word
JOIN _words_1 AS x ON x.word = pair.context
JOIN _pair_documents AS found ON a = w.id AND b = x.id
ORDER BY place;
