-- What decides whether an incoming document is new.

-- name: repeated
-- The documents of one call whose id an earlier one of it has.
WITH new AS NOT MATERIALIZED (SELECT * FROM main._document WHERE number >= $first)
SELECT number, length, min(number) OVER (PARTITION BY id) AS first
FROM new
WHERE id_hash IN (SELECT id_hash FROM new GROUP BY id_hash HAVING count(*) > 1)
QUALIFY number > first
ORDER BY number;

-- name: unterminated
SELECT number, length FROM main._document WHERE unterminated AND number < $first ORDER BY number;

-- name: last_lines
-- Whether the text of each has simply grown, and the fields that it came with, then and now.
SELECT id, starts_with(new.text, old.text), coalesce(old.source_fields, old.fields), new.fields
FROM (FROM main._document WHERE number IN (SELECT number FROM {numbers})) AS old
JOIN (FROM main._document WHERE number >= $first) AS new USING (id);

-- name: sources_of
SELECT source FROM main._document
WHERE number IN (SELECT number FROM {numbers}) AND source IS NOT NULL
GROUP BY source
ORDER BY count(*) DESC, source;

-- name: seen_call
SELECT 1 FROM main._call JOIN main._document ON number = document WHERE digest = $digest LIMIT 1;

-- name: insert_call
INSERT INTO main._call VALUES ($digest, $document);
