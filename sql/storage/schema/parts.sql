-- The tables and views that a store gains once some of its documents or cells lie in Parquet files,
-- its parts. A part is never edited: a tombstone hides a row of it, and a patch gives new values.

-- name: create
CREATE TABLE main._part (
    name VARCHAR NOT NULL,           -- within the folder NAME.duckdb.parts
    bytes BIGINT NOT NULL,
    checksum UINTEGER NOT NULL,      -- the file's CRC-32
    rows BIGINT NOT NULL,
    first BIGINT NOT NULL,           -- the least and the greatest `number`, or `a`
    last BIGINT NOT NULL,
    largest BIGINT NOT NULL,         -- the greatest `size` of its documents
    "index" INTEGER,                 -- whose cells it holds; NULL for documents
    modified BIGINT NOT NULL,        -- the file's time when the checksum last held, in nanoseconds
    is_edited BOOLEAN NOT NULL,      -- whether any of its documents has a tombstone
    is_retired BOOLEAN NOT NULL      -- no longer read, but perhaps not yet deleted
);

-- The documents whose rows in parts no longer hold, since they were removed or updated.
CREATE TABLE main._tombstone (number BIGINT NOT NULL);

-- A patch has the present values of the columns that can change, for an updated document of a part.
CREATE TABLE main._patch AS
SELECT
    number, id, id_hash, source, "positional", provenance, unterminated,
    fields, meanings, overlay, size
FROM main._document_row
LIMIT 0;

-- name: point
-- Records the folder of the parts. The variable overrides it, which is how a moved store finds them.
CREATE OR REPLACE MACRO main._parts_folder() AS {folder};
CREATE OR REPLACE MACRO main._part_paths(names) AS list_transform(
    names, lambda name: coalesce(getvariable('coocdb_parts'), {pattern}) || '/' || name
);

-- name: locate
SET VARIABLE coocdb_parts = {folder};

-- name: cache_metadata
SET parquet_metadata_cache = true;

-- name: folder
SELECT main._parts_folder();

-- name: load
SELECT * FROM main._part;

-- name: clear
DELETE FROM main._part;

-- name: insert
INSERT INTO main._part BY NAME FROM {parts};

-- name: scan
read_parquet(_part_paths([{names}]), hive_partitioning = false)

-- name: documents
-- `rows` is the union of the next three.
CREATE OR REPLACE VIEW main._document AS {rows};

-- name: unedited
-- Reads the parts that have no tombstones. The bounds let DuckDB skip them without opening a file.
SELECT * FROM {files} WHERE number BETWEEN {first} AND {last}

-- name: edited
-- Reads the other parts: first their untouched rows, then their patched ones. One outer join would be
-- shorter, but DuckDB could then not filter by an id or a field before joining.
SELECT * FROM {files} AS part
ANTI JOIN (FROM main._tombstone WHERE number BETWEEN {first} AND {last}) AS tombstone USING (number)
WHERE number BETWEEN {first} AND {last}
UNION ALL
SELECT part.* REPLACE (
    new.id AS id, new.id_hash AS id_hash, new.source AS source,
    new."positional" AS "positional", new.provenance AS provenance,
    new.unterminated AS unterminated, new.fields AS fields, new.meanings AS meanings,
    new.overlay AS overlay, new.size AS size
)
FROM {files} AS part JOIN main._patch AS new ON new.number = part.number
WHERE part.number BETWEEN {first} AND {last}

-- name: not_in_parts
SELECT * EXCLUDE (padding_of) FROM main._document_row WHERE padding_of IS NULL

-- name: add_tombstones
INSERT INTO main._tombstone
SELECT number FROM {numbers}
ANTI JOIN (FROM main._tombstone WHERE number BETWEEN $first AND $last) USING (number);

-- name: unpatched
SELECT number FROM {numbers}
ANTI JOIN (FROM main._patch WHERE number BETWEEN $first AND $last) USING (number);

-- name: add_patches
INSERT INTO main._patch
SELECT
    number, id, id_hash, source, "positional", provenance, unterminated,
    fields, meanings, overlay, size
FROM {files}
WHERE number BETWEEN $first AND $last AND number IN (SELECT number FROM {numbers});

-- name: long
-- Finds the `planned` documents whose patches would make some 2,048 rows too large to read at once.
WITH sizes AS (
    SELECT number, growth AS bytes, true AS is_planned FROM {planned}
    UNION ALL
    SELECT number, strlen(concat(fields, meanings, overlay)), false
    FROM main._patch
    WHERE number BETWEEN $first - 2048 AND $last + 2048
)
SELECT number FROM sizes
QUALIFY is_planned AND sum(bytes) OVER (PARTITION BY number // 2048) > $allowance;

-- name: delete_patches
DELETE FROM main._patch WHERE number IN (SELECT number FROM {numbers});

-- name: largest
SELECT coalesce(max(largest), 0)
FROM (SELECT largest FROM main._part WHERE NOT is_retired UNION SELECT size FROM main._patch);

-- name: removed
SELECT number FROM main._tombstone ANTI JOIN main._patch USING (number) ORDER BY number;

-- name: forget_edits
DELETE FROM main._tombstone WHERE number BETWEEN {first} AND {last};
DELETE FROM main._patch WHERE number BETWEEN {first} AND {last};

-- name: drop
-- Used by `compact --to`, whose copy then takes in all documents itself, in order of number.
DROP TABLE main._part;
DROP TABLE main._tombstone;
DROP TABLE main._patch;
DROP MACRO main._part_paths;
DROP MACRO main._parts_folder;
DELETE FROM main._document_row;

-- name: base
-- The base of an index is all in its table or all in parts.
DROP TABLE _base_1;
CREATE VIEW _base_1 AS SELECT a, b, count FROM {files};

-- name: drop_base
DROP VIEW _base_1;

-- name: export
COPY (FROM {cells}) TO {path} (FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false);

-- name: append_to_delta
INSERT INTO _delta_1
SELECT a, b, count FROM read_parquet([{paths}], hive_partitioning = false);
