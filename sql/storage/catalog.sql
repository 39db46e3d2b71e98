-- Reads and writes the catalog: the store's totals in `_store`, and its indexes in `_index`.

-- name: tables
SELECT table_name FROM duckdb_tables() WHERE database_name = current_database();

-- name: store
SELECT * FROM main._store;

-- name: indexes
SELECT number, name, options, units, base_cells, delta_cells, upserted_cells
FROM main._index
ORDER BY number;

-- name: insert_store
INSERT INTO main._store
VALUES ($format_version, $identity, $token_options, false, 0, 0, 0, 0, 0, 0, 0, 0, 0);

-- name: update_store
UPDATE main._store
SET identity = $identity, is_copy = $is_copy, revision = $revision,
    next_document = $next_document, next_word = $next_word,
    documents = $documents, tokens = $tokens, removed_tokens = $removed_tokens,
    fields_revision = $fields_revision, fed_at = $fed_at, largest_document = $largest_document;

-- name: insert_index
INSERT INTO main._index VALUES ($number, $name, $options, 0, 0, 0, 0);

-- name: update_index
UPDATE main._index
SET units = $units, base_cells = $base_cells, delta_cells = $delta_cells,
    upserted_cells = $upserted_cells
WHERE number = $number;

-- name: set_index_options
UPDATE main._index SET options = $options WHERE number = $number;

-- name: delete_index
DELETE FROM main._index WHERE number = $number;
