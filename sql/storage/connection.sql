-- Attaches a store, runs its transactions and sets DuckDB's limits. A store is always attached under
-- the name `coocdb`, whatever its file is called.

-- name: attach_to_read
ATTACH {path} AS coocdb (TYPE duckdb, READ_ONLY);
USE coocdb;

-- name: attach_to_write
-- A new file gets the storage version of DuckDB 1.4, so that older clients can read it. Small blocks
-- keep a small store small.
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
-- Fails if an earlier error has aborted the transaction.
SELECT 1;

-- name: limit_memory
SET memory_limit = {size};

-- name: limit_threads
SET threads = {threads};

-- name: gather_rows
-- DuckDB's filters and joins normally collect their few result rows into batches of 2,048. In a store
-- of long documents that takes too much memory, so it is turned off there.
SET SESSION enable_caching_operators = {gathers_rows};

-- name: checkpoint
CHECKPOINT coocdb;

-- name: clear_log
-- Makes DuckDB delete a write-ahead log that a crash left half written. A checkpoint does that only
-- if something has changed, so a table is created and dropped first.
BEGIN TRANSACTION;
CREATE TABLE main._recovered (unused BOOLEAN);
DROP TABLE main._recovered;
COMMIT;
CHECKPOINT coocdb;

-- name: blocks
-- This and the next three statements find the last block in use, to tell if the file was cut short.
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
-- Keeps DuckDB from writing a checkpoint into a damaged file when it is closed.
PRAGMA disable_checkpoint_on_shutdown;
