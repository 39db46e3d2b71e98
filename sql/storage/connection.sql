-- Holding a store. It is always attached under one alias, whatever its file is called.

-- name: attach_to_read
ATTACH {path} AS coocdb (TYPE duckdb, READ_ONLY);
USE coocdb;

-- name: attach_to_write
-- Without the storage version, DuckDB 1.4 and 1.5 could not open a new file.
ATTACH {path} AS coocdb (TYPE duckdb, STORAGE_VERSION 'v1.4.0', BLOCK_SIZE 65536);
USE coocdb;

-- name: detach
USE memory;
DETACH DATABASE IF EXISTS coocdb;

-- name: use
USE coocdb;

-- name: begin_reading
-- DuckDB takes the snapshot only when a statement first touches the store.
BEGIN TRANSACTION READ ONLY;
SELECT 1 FROM main._store;

-- name: begin_writing
BEGIN TRANSACTION;

-- name: commit
COMMIT;

-- name: rollback
ROLLBACK;

-- name: probe
SELECT 1;

-- name: limit_memory
SET memory_limit = {size};

-- name: limit_threads
SET threads = {threads};

-- name: gather_rows
-- Filters and joins gather few rows into full vectors, which would undo the padding of documents.
SET SESSION enable_caching_operators = {gathers_rows};

-- name: checkpoint
CHECKPOINT coocdb;

-- name: clear_log
-- DuckDB keeps a log that a crash tore until it has something to checkpoint.
BEGIN TRANSACTION;
CREATE TABLE main._recovered (unused BOOLEAN);
DROP TABLE main._recovered;
COMMIT;
CHECKPOINT coocdb;

-- name: blocks
SELECT total_blocks, block_size FROM pragma_database_size() WHERE database_name = 'coocdb';

-- name: table_names
SELECT format('"{{}}"."{{}}"', replace(schema_name, '"', '""'), replace(table_name, '"', '""'))
FROM duckdb_tables() WHERE database_name = 'coocdb';

-- name: last_block_of
SELECT coalesce(max(greatest(block_id, list_max(additional_block_ids))), -1)
FROM pragma_storage_info({table});

-- name: last_metadata_block
SELECT coalesce(max(block_id), -1) FROM pragma_metadata_info('coocdb');

-- name: never_write
PRAGMA disable_checkpoint_on_shutdown;
