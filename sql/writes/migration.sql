-- Reading a store of format 1, which is attached as coocdb.

-- name: store
SELECT identity, token_options, is_copy, revision, next_document, next_word, removed_tokens
FROM main._store;

-- name: indexes
SELECT number, name, options FROM main._index ORDER BY number;

-- name: numbers
SELECT number, length FROM main._document ORDER BY number;

-- name: words
SELECT id, word FROM main._word;

-- name: begin_fetching
-- A scan loads the tokens of 2,048 documents at once, however long they are and however few are
-- wanted. Through an index, which is never committed, DuckDB fetches only the rows asked for.
SET index_scan_max_count = 1000000;
BEGIN TRANSACTION;
CREATE INDEX _migration ON main._document (number);

-- name: documents
-- A list with no gap would be read as a range, by a scan.
SELECT number, id, source, added_at, "positional", text, fields, given, tokens, tags, sentences
FROM main._document
WHERE number IN (-2, {numbers});

-- name: calls
SELECT digest, document FROM main._call WHERE document IN (SELECT number FROM main._document);

-- name: embedding
SELECT epoch_us(made_at), singular_values, settings, revision, next_document, documents, tokens
FROM main._embedding;

-- name: vectors
SELECT word, vector FROM main.vectors;

-- These four run on the new store.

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
ASOF JOIN main._call ON number >= document
QUALIFY added_at = first(added_at) OVER (PARTITION BY document ORDER BY number)
ORDER BY number;

-- name: insert_calls
INSERT INTO main._call SELECT digest, document FROM {calls} EXCEPT FROM main._call;

-- name: keep_made_at
UPDATE main._embedding SET made_at = make_timestamptz($made_at::BIGINT);

-- The rest keeps what users made in the file: all definitions are copied to the new file, which is
-- attached as coocdb_copy, and format 1's own are dropped from it again.

-- name: copy_definitions
COPY FROM DATABASE coocdb TO coocdb_copy (SCHEMA);

-- name: drop_index
DROP MACRO TABLE IF EXISTS coocdb_copy.{schema}.collocates;
DROP VIEW IF EXISTS coocdb_copy.{schema}.associations;
DROP VIEW IF EXISTS coocdb_copy.{schema}.counts;
DROP VIEW IF EXISTS coocdb_copy.{schema}.vocabulary;
DROP VIEW IF EXISTS coocdb_copy.main._associations_{number};
DROP VIEW IF EXISTS coocdb_copy.main._labelled_{number};
DROP TABLE IF EXISTS coocdb_copy.main._words_{number};
DROP TABLE IF EXISTS coocdb_copy.main._base_{number};
DROP TABLE IF EXISTS coocdb_copy.main._delta_{number};

-- name: drop_store
DROP VIEW IF EXISTS coocdb_copy.main.vectors_info;
DROP VIEW IF EXISTS coocdb_copy.main.vectors;
DROP VIEW IF EXISTS coocdb_copy.main.documents;
DROP VIEW IF EXISTS coocdb_copy.main._documents;
DROP VIEW IF EXISTS coocdb_copy.main.tokens;
DROP MACRO IF EXISTS coocdb_copy.main._deviance;
DROP TABLE IF EXISTS coocdb_copy.main._embedding;
DROP TABLE IF EXISTS coocdb_copy.main._vector;
DROP TABLE coocdb_copy.main._call;
DROP TABLE coocdb_copy.main._field;
DROP TABLE coocdb_copy.main._document;
DROP TABLE coocdb_copy.main._word;
DROP TABLE coocdb_copy.main._index;
DROP TABLE coocdb_copy.main._store;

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
