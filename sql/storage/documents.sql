-- Inserts, finds and reads documents. A document's `number` is its position in the order of adding,
-- and its `length` is its number of tokens. schema/tables.sql explains the padding rows.

-- name: insert
INSERT INTO main._document_row
SELECT
    number, id, id_hash, text, len(tokens), source, "positional", provenance, unterminated,
    {added_at}, fields, meanings, overlay,
    given, tokens, tags, lemmas, heads, relations, sentences,
    sentence_ends, paragraph_ends, size, padding_of
FROM {rows};

-- name: delete
DELETE FROM main._document_row WHERE number IN (SELECT number FROM {numbers});

-- name: delete_padding
DELETE FROM main._document_row WHERE padding_of IN (SELECT number FROM {numbers});

-- name: first_short_of_padding
-- Finds the first stretch of 2,048 numbers that lacks padding once the `planned` documents have grown.
SELECT min(stretch) * 2048 FROM (
    SELECT coalesce(number, padding_of) // 2048 AS stretch
    FROM main._document_row LEFT JOIN {planned} USING (number)
    GROUP BY stretch
    HAVING sum((size + coalesce(growth, 0)) // $bytes_per_row) - count(padding_of) > $allowance
);

-- name: from_number
SELECT number, length, coalesce(growth, 0) AS growth
FROM main._document_row LEFT JOIN {planned} USING (number)
WHERE number >= $first
ORDER BY number;

-- name: between
SELECT number, length FROM {rows} WHERE number BETWEEN $first AND $last ORDER BY number;

-- name: not_in_parts
SELECT number, length FROM main._document_row WHERE padding_of IS NULL ORDER BY number;

-- name: lacking
SELECT number, length FROM main._document WHERE {column} IS NULL ORDER BY number;

-- name: set_column
UPDATE main._document_row AS stored SET {column} = new.{column}
FROM {documents} AS new
WHERE stored.number = new.number AND stored.number BETWEEN $first AND $last;

-- name: mean_size
SELECT coalesce(avg(size), 1) FROM main._document;

-- name: largest
SELECT coalesce(max(size), 0) FROM main._document_row;

-- name: with_hashes_of
-- Finds the documents whose ids have these hashes. Hashes collide, so the caller compares the ids.
SELECT number, length FROM main._document
WHERE number < $before AND id_hash IN (SELECT id_hash FROM {hashes})
ORDER BY number;

-- name: holding
-- This and the next two statements find the documents that contain some word.
SELECT number, length FROM main._document
WHERE number >= $start AND number < $stop AND list_contains(tokens, $word)
ORDER BY number;

-- name: holding_any
-- This is a join because list_has_any takes twenty times as long.
SELECT DISTINCT number, length
FROM (SELECT number, length, unnest(tokens) AS id FROM main._document)
SEMI JOIN {tokens} USING (id)
WHERE number >= $start AND number < $stop
ORDER BY number;

-- name: holding_lemmas
SELECT DISTINCT number, length
FROM (SELECT number, length, unnest(lemmas) AS word FROM main._document)
SEMI JOIN {lemmas} USING (word)
WHERE number >= $start AND number < $stop
ORDER BY number;

-- name: read
SELECT number, {columns} FROM {rows} WHERE number BETWEEN $first AND $last;

-- name: read_listed
SELECT number, {columns} FROM {rows}
WHERE number BETWEEN $first AND $last AND number IN (SELECT number FROM {numbers});

-- name: any_tagged
SELECT 1 FROM main._document WHERE list_has_any(tags, $tags) LIMIT 1;

-- name: tags
SELECT tag FROM (SELECT unnest(tags) AS tag FROM main._document)
WHERE tag IS NOT NULL
GROUP BY tag
ORDER BY count(*) DESC, tag;

-- name: any_pretokenised
SELECT 1 FROM main._document WHERE given LIMIT 1;

-- name: any_parsed
SELECT 1 FROM main._document WHERE heads NOTNULL LIMIT 1;

-- name: lists
-- Judges by the first 1,000 documents whether the store holds supplied lists of tokens, and whether
-- those are sets of items. Sets hardly repeat a token, whereas even single sentences do.
SELECT
    coalesce(bool_and(given), false) AS are_lists,
    coalesce(are_lists AND sum(list_unique(tokens)) >= 0.98 * sum(length), false) AS are_items
FROM main._document
WHERE number IN (SELECT number FROM main._document WHERE length > 0 ORDER BY number LIMIT 1000);

-- name: relations
SELECT relation FROM (SELECT unnest(relations) AS relation FROM main._document)
WHERE relation NOTNULL
GROUP BY relation
ORDER BY count(*) DESC, relation;

-- name: prune_calls
DELETE FROM main._call WHERE document NOT IN (SELECT number FROM main._document);

-- name: totals
SELECT count(*), coalesce(sum(len(tokens)), 0) FROM main._document;
