-- The files that documents came from. Where an id is a place in a file, it is made of the
-- prefix, the name, the suffix and the place: `p/` `book.xlsx` `#2024` `:7`.

-- name: create
CREATE TABLE main._source (
    name VARCHAR NOT NULL,           -- its documents' `source`
    prefix VARCHAR NOT NULL,         -- the --id-prefix
    suffix VARCHAR NOT NULL,         -- '' or '#sheet'; the first three columns are the key
    sheet VARCHAR NOT NULL,          -- '' unless it is a workbook
    path VARCHAR,                    -- absolute, where it was last read; NULL for an upload
    link VARCHAR NOT NULL,           -- the name of the link in a folder that led to it, or ''
    opening VARCHAR                  -- see `opening_of`; '' if ids are no places, NULL if unknown
);

-- name: opening_of
-- A file's opening is a digest of the start of its first text. Equal files have the same opening,
-- so a new file is compared with few stored ones. This gives the digest of every stored row.
SELECT DISTINCT source AS name, md5(left(coalesce(text, ''), 200)) AS opening
FROM main._document
WHERE "positional"

-- name: all
-- Of several rows with one name, that with the given prefix comes last.
SELECT * FROM main._source ORDER BY prefix = $prefix;

-- name: named
SELECT * FROM main._source WHERE prefix = $prefix AND name IN (SELECT name FROM {names});

-- name: sheets
SELECT * FROM main._source WHERE prefix = $prefix AND sheet <> '';

-- name: displaced
-- The files whose recorded paths would get another name from the store's present folder.
SELECT name, if(starts_with(path, $base), path[length($base) + 1:], path) AS listed
FROM main._source
WHERE listed <> name;

-- name: opening_like
-- The stored files, but no uploads, that may start as one of the given files does.
SELECT * FROM main._source
WHERE prefix = $prefix AND path IS NOT NULL
    AND (opening IS NULL OR opening IN (SELECT opening FROM {files}))
ORDER BY name, suffix;

-- name: save
-- An upload leaves the path of a file with the same name as it is.
MERGE INTO main._source USING (SELECT * EXCLUDE (file) FROM {files}) AS given
USING (name, prefix, suffix)
WHEN MATCHED THEN UPDATE SET
    sheet = given.sheet, path = coalesce(given.path, _source.path), link = given.link,
    opening = given.opening
WHEN NOT MATCHED THEN INSERT BY NAME;

-- name: add_missing
INSERT INTO main._source BY NAME
SELECT * EXCLUDE (file) FROM {files} ANTI JOIN main._source USING (name, prefix, suffix);

-- name: delete
DELETE FROM main._source
WHERE (name, prefix, suffix) IN (SELECT (name, prefix, suffix) FROM {files});

-- name: prune
-- Nothing may stay of a removed document, not even the digest of its opening.
DELETE FROM main._source WHERE NOT EXISTS (FROM main._document WHERE source = name);
UPDATE main._source SET opening = NULL
WHERE opening <> '' AND (name, opening) NOT IN (SELECT (name, opening) FROM {openings});

-- name: documents
-- The documents whose ids are places in the given files. One is protected if it was updated, or
-- came by `merge`, or its origin is not recorded: --sync then asks before it counts it as moved.
SELECT
    number, length, file, id[length(prefix || name || suffix) + 1:] AS place,
    contains(provenance, '"is_upload":true') IS TRUE AS is_upload,
    overlay IS NOT NULL OR contains(provenance, '"is_merged":true') IS NOT FALSE AS is_protected
FROM main._document JOIN {files} ON source = name
WHERE "positional" AND starts_with(id, prefix || name || suffix)
    AND regexp_full_match(place, '(:\d+)*')
ORDER BY number;

-- name: documents_by_name
-- The documents of the sources with the given names.
SELECT number, length FROM main._document
WHERE source IN (SELECT unnest($names::VARCHAR[]))
ORDER BY number;

-- name: groups
-- The stored documents, by the source that last gave them.
SELECT source, provenance, list(number) AS numbers, list(length) AS lengths
FROM main._document
WHERE source IS NOT NULL
GROUP BY ALL
ORDER BY ALL;

-- name: rename
UPDATE {rows} AS stored
SET id = moved.id, id_hash = moved.id_hash, source = moved.source
FROM {documents} AS moved
WHERE stored.number = moved.number;

-- name: relabel
UPDATE {rows} AS stored
SET source = new.source, provenance = new.provenance,
    "positional" = new."positional", unterminated = new.unterminated
FROM {documents} AS new
WHERE stored.number = new.number AND stored.number BETWEEN $first AND $last;

-- name: file_names
SELECT DISTINCT source FROM main._document
WHERE source IS NOT NULL AND (provenance ->> 'is_name') IS NULL;

-- name: of_files
SELECT number, length, "row" FROM main._document JOIN {files} USING (source)
WHERE (provenance ->> 'is_name') IS NULL;
