-- Which new document takes over what `update` set in one that is replaced.

-- name: any
SELECT 1 FROM main._document
WHERE overlay IS NOT NULL AND number IN (SELECT number FROM {old})
LIMIT 1;

-- name: file_with_updated_places
-- Among the files in which one of the `old` documents is a place.
WITH place AS (
    SELECT number, source, overlay IS NOT NULL AS is_updated
    FROM main._document
    WHERE "positional" AND NOT ends_with(id, source)
)
SELECT source FROM place
WHERE is_updated
    AND source IN (SELECT source FROM place WHERE number IN (SELECT number FROM {old}))
LIMIT 1;

-- name: candidates
-- The old and new documents under the ids, or in the files, where an old one has an overlay.
WITH involved AS (
    SELECT
        number, length, id, source, overlay, meanings,
        "positional" AND NOT ends_with(id, source) AS is_place
    FROM main._document
    WHERE number >= $first OR number IN (SELECT number FROM {old})
),
updated AS (FROM involved WHERE number < $first AND overlay IS NOT NULL)
FROM involved
WHERE id IN (SELECT id FROM updated)
    OR (is_place AND source IN (SELECT source FROM updated WHERE is_place))
ORDER BY number;

-- name: heirs
-- An id of its own decides. Places are paired one to one and in order: first those with the same
-- `content`, then those left with the same `text`. `number` is null where nothing takes over.
WITH document AS (SELECT *, number >= $first AS is_new FROM {documents}),
places AS (
    SELECT *, row_number() OVER (PARTITION BY is_new, source, content ORDER BY number) AS rank
    FROM document
    WHERE is_place
),
same_content AS (
    SELECT old.number AS old, new.number AS new
    FROM places AS old JOIN places AS new USING (source, content, rank)
    WHERE new.is_new AND NOT old.is_new
),
other_places AS (
    SELECT *, row_number() OVER (PARTITION BY is_new, source, text ORDER BY number) AS rank
    FROM document
    WHERE is_place AND number NOT IN (SELECT unnest([old, new]) FROM same_content)
),
same_text AS (
    SELECT old.number AS old, new.number AS new
    FROM other_places AS old JOIN other_places AS new USING (source, text, rank)
    WHERE new.is_new AND NOT old.is_new
),
same_id AS (
    SELECT old.number AS old, new.number AS new
    FROM document AS old JOIN document AS new USING (id)
    WHERE new.is_new AND NOT old.is_new AND NOT old.is_place
),
pairs AS (FROM same_content UNION ALL FROM same_text UNION ALL FROM same_id)
SELECT new.number, new.length, old.id, old.overlay, old.meanings
FROM document AS old
LEFT JOIN pairs ON pairs.old = old.number
LEFT JOIN document AS new ON new.number = pairs.new
WHERE NOT old.is_new AND old.overlay IS NOT NULL AND (old.is_place OR new.number IS NOT NULL)
ORDER BY new.number, old.number;
