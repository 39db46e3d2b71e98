-- Upgrading a store of format 1 or 2. These first statements read the old store.

-- name: indexes
SELECT name, options FROM main._index ORDER BY number;

-- name: numbers
SELECT number, length FROM main._document ORDER BY number;

-- name: sizes
SELECT size FROM main._document ORDER BY number;

-- name: rows
FROM main.{table};

-- name: documents
-- `source_fields` is left behind, and with it the digests of the values that `update` had hidden.
SELECT
    number, id, source, added_at, "positional", provenance, unterminated, text,
    fields, meanings, overlay,
    given, tokens, tags, lemmas, heads, relations, sentences
FROM main._document
WHERE number BETWEEN $first AND $last;

-- name: begin_fetching
-- A scan loads the tokens of 2,048 documents at once, however long they are and however few are
-- wanted. Through an index, which is never committed, DuckDB fetches only the rows asked for.
SET index_scan_max_count = 1000000;
BEGIN TRANSACTION;
CREATE INDEX _migration ON main._document (number);

-- name: documents_of_format_1
-- The -2 puts a gap in the list. Without one, DuckDB would read the list as a range, by a scan.
SELECT number, id, source, added_at, "positional", text, fields, given, tokens, tags, sentences
FROM main._document
WHERE number IN (-2, {numbers});

-- name: calls
SELECT DISTINCT document FROM main._call WHERE document IN (SELECT number FROM main._document);

-- name: folders
-- Format 2 recorded the folders that the store had lain in, and those of merged stores.
(SELECT path FROM main._home ORDER BY until DESC NULLS FIRST) UNION ALL FROM main._folder;

-- name: embedding
SELECT epoch_us(made_at), singular_values, settings, revision, next_document, documents, tokens
FROM main._embedding;

-- name: vectors
SELECT word, vector FROM main.vectors;

-- These run on the new store.

-- name: insert_rows
INSERT INTO main.{table} BY NAME FROM {rows};

-- name: sources
-- The rows of `_source`, without the path. Where an id is a place in a file, it is taken apart to
-- find the prefix and the suffix, which format 1 did not record. Its `stem` is the id without the
-- place, such as `:7`.
WITH document AS (
    SELECT
        number, source AS name, "positional", provenance, text,
        "positional" AND (ends_with(id, source) OR ends_with(id, ':1')) AS is_first,
        regexp_replace(id, '(:\d+)*$', '') AS stem,
        CASE
            WHEN "positional" AND ends_with(id, source) THEN ''
            WHEN "positional" AND NOT ends_with(stem, source) THEN regexp_extract(stem, '#[^#]*$')
            ELSE ''
        END AS suffix,
        CASE
            WHEN NOT "positional" THEN coalesce(provenance ->> 'prefix', '')
            WHEN ends_with(id, source) THEN left(id, length(id) - length(source))
            ELSE left(stem, length(stem) - length(source || suffix))
        END AS prefix
    FROM main._document
    WHERE source IS NOT NULL AND (provenance ->> 'is_name') IS NULL
)
SELECT
    name, prefix, suffix,
    coalesce(max(provenance ->> 'sheet') FILTER ("positional"), '') AS sheet,
    coalesce(max(provenance ->> 'link'), '') AS link,
    -- The first row of a file may have been removed, so its opening is known only if that is stored.
    CASE
        WHEN NOT bool_or("positional") THEN ''
        ELSE any_value(md5(left(coalesce(text, ''), 200))) FILTER (is_first)
    END AS opening
FROM document
GROUP BY name, prefix, suffix;

-- name: forget_origins
-- Merged documents and named values keep theirs, since --sync never takes them for local files.
UPDATE main._document_row SET provenance = NULL
WHERE source IN (SELECT name FROM {files})
    AND (provenance ->> 'is_name') IS NULL AND (provenance ->> 'is_merged') IS NULL;

-- name: files
-- Python values have no file, and those of one call came at one time.
SELECT number, length, coalesce(source, epoch_us(added_at)::VARCHAR) AS file
FROM main._document
WHERE fields <> '{{}}'
ORDER BY number;

-- name: documents_of_calls
-- Only a call's first document is recorded. The others follow it, and came at the same time.
SELECT number, length, document AS call
FROM (SELECT number, length, added_at FROM main._document WHERE source IS NULL)
ASOF JOIN {calls} ON number >= document
QUALIFY added_at = first(added_at) OVER (PARTITION BY document ORDER BY number)
ORDER BY number;

-- name: insert_calls
INSERT INTO main._call SELECT digest, document FROM {calls};

-- name: keep_made_at
UPDATE main._embedding SET made_at = make_timestamptz($made_at::BIGINT);

-- The rest keeps what users made in the old file. The new file is attached as coocdb_copy.

-- name: copy_definitions
COPY FROM DATABASE coocdb TO coocdb_copy (SCHEMA);

-- name: own_objects
-- The tables, views and macros that coocdb made, in either format.
SELECT DISTINCT kind, schema_name, name
FROM (
    SELECT 'TABLE' AS kind, database_name, schema_name, table_name AS name FROM duckdb_tables()
    UNION ALL
    SELECT 'VIEW', database_name, schema_name, view_name FROM duckdb_views()
    UNION ALL
    SELECT
        if(function_type = 'macro', 'MACRO', 'MACRO TABLE'),
        database_name, schema_name, function_name
    FROM duckdb_functions()
)
WHERE database_name = 'coocdb_copy' AND (
    schema_name IN (SELECT name FROM coocdb.main._index)
        AND name IN ('vocabulary', 'counts', 'associations', 'collocates')
    OR schema_name = 'main' AND name IN (
        'documents', 'tokens', 'vectors', 'vectors_info',
        '_store', '_index', '_word', '_mapped', '_listed', '_field', '_call',
        '_document', '_documents', '_document_row', '_sheet', '_folder', '_home',
        '_part', '_tombstone', '_amendment', '_parts_folder', '_part_paths',
        '_embedding', '_vector', '_vector_source', '_word_in_use',
        '_deviance', '_scored', '_contrasted', '_rank'
    )
    OR schema_name = 'main' AND name IN (
        SELECT concat('_', stem, '_', number)
        FROM coocdb.main._index, unnest([
            'words', 'base', 'delta', 'cells', 'margins', 'counts', 'associations', 'labelled',
            'mirrored', 'symmetric', 'unscaled', 'total', 'tokens'
        ]) AS stems(stem)
    )
);

-- name: drop
DROP {kind} coocdb_copy.{name};

-- name: users_tables
-- In order of creation, so that a foreign key finds its rows.
SELECT schema_name, table_name, list(column_name ORDER BY column_index)
FROM duckdb_columns()
WHERE database_name = 'coocdb_copy' AND NOT is_generated
    AND table_oid IN (SELECT table_oid FROM duckdb_tables())
GROUP BY table_oid, schema_name, table_name
ORDER BY table_oid;

-- name: copy_rows
INSERT INTO coocdb_copy.{table} ({columns}) SELECT {columns} FROM coocdb.{table};

-- name: detach_copy
CHECKPOINT coocdb_copy;
DETACH coocdb_copy;
