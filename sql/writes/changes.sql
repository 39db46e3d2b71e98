-- What a change asks about the documents that it replaces, and about those that it has just
-- stored, which have the numbers from $first on.

-- name: text_keys
-- Hashes of each document's text, and of its text at its place. They are never stored, since
-- DuckDB's hash may change. Given tokens stand for a missing text.
SELECT
    hash(coalesce(text, tokens::VARCHAR)) AS text_key,
    hash(hash(text_key), regexp_extract(id[length($prefix || source) + 1:], '(:\d+)*$')) AS place_key
FROM {documents};

-- name: repeated
-- The new documents whose id an earlier new one has.
WITH new AS NOT MATERIALIZED (SELECT * FROM main._document WHERE number >= $first)
SELECT number, length, min(number) OVER (PARTITION BY id) AS first
FROM new
WHERE id_hash IN (SELECT id_hash FROM new GROUP BY id_hash HAVING count(*) > 1)
QUALIFY number > first
ORDER BY number;

-- name: successors
-- Each of the `old` documents, as a struct, beside the new one with its id.
SELECT id, old, new
FROM (FROM main._document WHERE number IN (SELECT number FROM {old})) AS old
LEFT JOIN (FROM main._document WHERE number >= $first) AS new USING (id)

-- name: last_lines
-- What is needed to tell whether an unfinished last line has only grown.
SELECT id, starts_with(new.text, old.text), old.fields, old.overlay, new.fields
FROM {successors};

-- name: losing_items
-- The sources of the baskets that are removed, or replaced by one that lacks some of their items.
SELECT DISTINCT old.source, old.provenance
FROM {successors}
WHERE old.source IS NOT NULL AND NOT coalesce(list_has_all(new.tokens, old.tokens), false);

-- name: sources_of
-- The sources of some documents, the one with the most first.
SELECT source FROM main._document
WHERE number IN (SELECT number FROM {numbers}) AND source IS NOT NULL
GROUP BY source
ORDER BY count(*) DESC, source;

-- name: updated
-- The old documents that `update` has changed. A null in an overlay is a field that was unset, and
-- a row with one may be mistaken for another row that differs only in that field.
SELECT number, length, "positional" AND contains(overlay, ':null') AS may_hide_row
FROM main._document
WHERE number < $first AND overlay IS NOT NULL
ORDER BY number;

-- name: stored_since
SELECT number, length FROM main._document WHERE number >= $first ORDER BY number;

-- name: file_with_updated_rows
-- A file with an updated row, among the files in which one of the `old` documents is a row.
WITH row AS (
    SELECT number, source, overlay IS NOT NULL AS is_updated
    FROM main._document
    WHERE "positional" AND NOT ends_with(id, source)
)
SELECT source FROM row
WHERE is_updated AND source IN (SELECT source FROM row WHERE number IN (SELECT number FROM {old}))
LIMIT 1;

-- name: seen_call
-- `_call` has a digest of each call whose documents had no ids, with the number of its first one.
SELECT 1 FROM main._call JOIN main._document ON number = document WHERE digest = $digest LIMIT 1;

-- name: insert_call
INSERT INTO main._call VALUES ($digest, $document);

-- name: forget_calls
DELETE FROM main._call;
