-- Which file a document came from, where its id is a place: prefix, source, #sheet, :row.

-- name: create
-- The sheet whose rows have a workbook's plain ids. The ids of its other sheets name them.
CREATE TABLE main._sheet (
    prefix VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    name VARCHAR NOT NULL
);

-- The folders of merged stores, to which their documents' sources may be relative.
CREATE TABLE main._folder (path VARCHAR NOT NULL);

-- The folders that the store has lain in. The documents numbered below `until` were there.
CREATE TABLE main._home (path VARCHAR NOT NULL, until BIGINT);

-- name: prune_files
DELETE FROM main._home
WHERE until IS NOT NULL AND NOT EXISTS (FROM main._document WHERE number < until);
DELETE FROM main._sheet
WHERE NOT EXISTS (FROM main._document WHERE _document.source = _sheet.source);

-- name: sheets
SELECT prefix, source, name FROM main._sheet;

-- name: set_sheets
MERGE INTO main._sheet USING {sheets} AS given USING (prefix, source)
WHEN MATCHED THEN UPDATE SET name = given.name
WHEN NOT MATCHED THEN INSERT BY NAME;

-- name: home
SELECT path FROM main._home WHERE until IS NULL;

-- name: former_homes
SELECT path, until FROM main._home WHERE until IS NOT NULL ORDER BY until DESC;

-- name: leave_home
UPDATE main._home SET until = $until WHERE until IS NULL;

-- name: add_home
INSERT INTO main._home VALUES ($path, NULL);

-- name: folders
SELECT path FROM main._folder;

-- name: add_folder
INSERT INTO main._folder SELECT $path EXCEPT FROM main._folder;

-- name: placed
SELECT
    number, length, source, unterminated,
    CASE WHEN starts_with(tail, '#') THEN split_part(tail, ':', 1) ELSE '' END AS sheet,
    tail[length(sheet) + 1:] AS place
FROM (
    SELECT *, id[length($prefix) + length(source) + 1:] AS tail
    FROM main._document
    WHERE "positional" AND source IN (SELECT source FROM {files})
        AND starts_with(id, $prefix || source)
)

-- name: documents
-- What these files gave under this prefix.
SELECT number, length, file, place, unterminated
FROM ({placed}) JOIN {files} USING (source, sheet)
WHERE regexp_full_match(place, '(:\d+)*')
ORDER BY number;

-- name: similar_sources
-- The older sources that could share a document with this call.
SELECT DISTINCT source FROM main._document
WHERE number < $first AND "positional"
    AND length IN (SELECT length FROM main._document WHERE number >= $first AND "positional");

-- name: sources_between
-- The files whose ids are places, each with the first of its documents in a range.
SELECT source, min(number) FROM main._document
WHERE number >= $start AND number < $stop AND "positional"
GROUP BY source;

-- name: starts
-- The first document of each new file, and the old ones that may be the same.
WITH document AS (FROM {documents}),
start AS (
    FROM document WHERE number >= $first QUALIFY number = min(number) OVER (PARTITION BY file)
)
SELECT number, length FROM start
UNION ALL
SELECT number, length FROM document SEMI JOIN start USING (place, length) WHERE number < $first
ORDER BY number;

-- name: outlines
-- What can be told of each file without reading its text. The latest come first.
SELECT source, sheet, min(number), count(*), sum(hash(length))
FROM ({placed})
GROUP BY source, sheet
ORDER BY min(number) DESC;

-- name: digests
-- The order of fields does not count, and tokens do only where they were given.
SELECT hash(
    text,
    CASE WHEN given THEN tokens END,
    tags,
    sentences,
    CASE WHEN $with_fields AND fields <> '{{}}' THEN list_sort([
        [entry.key, entry.value::VARCHAR]
        FOR entry IN map_entries(fields::JSON::MAP(VARCHAR, JSON))
        IF entry.value::VARCHAR <> 'null'
    ]) ELSE [] END
) AS digest
FROM {documents}
ORDER BY number;

-- name: file_digests
SELECT file, sum(hash(hash(place, digest))) FROM {documents} GROUP BY file;

-- name: shared
-- How many documents of an old file stand unchanged in a new one of the same name, the most first.
WITH named AS (FROM {documents} JOIN {files} USING (file) WHERE place <> '')
SELECT old.file, new.file, count(DISTINCT old.number) AS shared
FROM named AS old
JOIN named AS new USING (name, place)
WHERE old.number < $first AND new.number >= $first AND (old.digest = new.digest OR old.unterminated)
GROUP BY old.file, new.file
HAVING bool_or(old.digest = new.digest)
ORDER BY shared DESC, old.file, new.file;

-- name: counterparts
-- Each document of a moved file, with its new id, and the document that this call gave that id.
WITH document AS (FROM {documents})
SELECT
    old.number, old.length, move.source, $prefix || move.source || move.sheet || old.place AS id,
    move.provenance, new.number AS new_number, new.length AS new_length,
    coalesce(old.digest = new.digest, false) AS is_same
FROM {moves} AS move
JOIN document AS old ON old.file = move.old_file
LEFT JOIN document AS new ON new.file = move.new_file AND new.place = old.place
ORDER BY old.number;

-- name: rename
UPDATE {rows} AS stored
SET id = moved.id, id_hash = moved.id_hash, source = moved.source, provenance = moved.provenance
FROM {documents} AS moved
WHERE stored.number = moved.number;

-- name: set_sources
UPDATE {rows} AS stored
SET source = new.source, provenance = new.provenance,
    "positional" = new."positional", unterminated = new.unterminated
FROM {documents} AS new
WHERE stored.number = new.number AND stored.number BETWEEN $first AND $last;

-- name: files
SELECT DISTINCT source FROM main._document
WHERE source IS NOT NULL AND (provenance ->> 'is_name') IS NULL;

-- name: of_files
SELECT number, length, "row" FROM main._document JOIN {files} USING (source)
WHERE (provenance ->> 'is_name') IS NULL;
