-- Storing and finding documents.

-- name: insert
INSERT INTO main._document
SELECT
    number, id, id_hash, text, len(tokens), source, "positional", {added_at}, fields,
    given, tokens, tags, sentences
FROM {documents};

-- name: delete
DELETE FROM main._document WHERE number IN (SELECT number FROM {numbers});

-- name: with_hashes_of
-- A few more than the documents with these ids, since hashes collide.
SELECT number, length FROM main._document
WHERE number < $before AND id_hash IN (SELECT id_hash FROM {hashes})
ORDER BY number;

-- name: columns
FROM main.documents LIMIT 0;

-- name: matching
-- SQL would take any number for true, and a slip such as `--where year` would match everything.
SELECT _number AS number, length FROM main._documents AS documents
WHERE if(typeof({where}) = 'BOOLEAN', {where}, error('this is a value, not a condition'))
ORDER BY _number;

-- name: grouped
SELECT "group", list(number ORDER BY number) AS numbers, list(length ORDER BY number) AS lengths
FROM (
    -- An unnested list puts a document in several groups, but in each only once.
    SELECT DISTINCT {group_by} AS "group", _number AS number, length
    FROM main._documents AS documents
    WHERE {where}
)
GROUP BY "group"
ORDER BY "group";

-- name: holding
SELECT number, length FROM main._document
WHERE list_contains(tokens, $word) AND list_contains(tokens, $near)
ORDER BY number;

-- name: read
-- The rows come in order of number, as they were stored.
SELECT number, {columns} FROM main._document
WHERE number BETWEEN $first AND $last AND {listed};

-- name: listed
number IN (SELECT number FROM {numbers})

-- name: repeated
-- The documents of one call whose id an earlier one of it has.
WITH new AS NOT MATERIALIZED (SELECT * FROM main._document WHERE number >= $first)
SELECT number, length, min(number) OVER (PARTITION BY id) AS first
FROM new
WHERE id_hash IN (SELECT id_hash FROM new GROUP BY id_hash HAVING count(*) > 1)
QUALIFY number > first
ORDER BY number;

-- name: from_files
-- What these files gave before, under this prefix, where ids are places in them.
SELECT number, length FROM main._document
WHERE number < $before AND "positional" AND source IN (SELECT source FROM {files})
    AND starts_with(id, $prefix || source)
    AND regexp_full_match(id[length($prefix || source) + 1:], '(:\d+)*')
ORDER BY number;

-- name: any_tagged
SELECT 1 FROM main._document WHERE tags IS NOT NULL LIMIT 1;

-- name: seen_call
SELECT 1 FROM main._call JOIN main._document ON number = document WHERE digest = $digest LIMIT 1;

-- name: insert_call
INSERT INTO main._call VALUES ($digest, $document);

-- name: prune_calls
DELETE FROM main._call WHERE document NOT IN (SELECT number FROM main._document);

-- name: totals
SELECT count(*), coalesce(sum(len(tokens)), 0) FROM main._document;

-- name: incoming_matches
-- Which documents of a batch that is not yet stored match a condition.
SELECT _row FROM (
    SELECT
        _row, id, text, len(tokens) AS length, source, now() AS added_at, fields::JSON AS fields
        {columns}
    FROM {documents}
) AS documents
WHERE {where}
ORDER BY _row;
