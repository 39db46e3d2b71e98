-- Supports the queries that users write. The first statements help to check that a query only reads
-- the store. The rest, from `keep_cells` on, turn its result into a matrix for `matrix --sql`.

-- name: parse
SELECT json_serialize_sql($query);

-- name: functions
-- Describes the functions that a query calls. Pragmas are left out, since a query cannot call one.
SELECT DISTINCT lower(function_name), function_type, has_side_effects, macro_definition
FROM system.main.duckdb_functions()
WHERE function_type <> 'pragma' AND list_contains($names, lower(function_name));

-- name: tables
-- Lists the tables and views that a query may read.
SELECT lower(schema_name), lower(table_name) FROM system.main.duckdb_tables()
WHERE database_name = current_database()
UNION ALL
SELECT lower(schema_name), lower(view_name) FROM system.main.duckdb_views()
WHERE database_name = current_database() AND NOT internal;

-- name: table_names
-- Lists the names that a user's own table may not take.
SELECT lower(table_name) FROM duckdb_tables() WHERE schema_name = 'main'
UNION ALL
SELECT lower(view_name) FROM duckdb_views() WHERE schema_name = 'main' AND NOT internal;

-- name: keep_cells
-- Saves the query's result, since running it again might give other rows.
CREATE OR REPLACE TEMPORARY TABLE _cells AS
SELECT word, context, value::{type} AS value FROM {query} AS cell(word, context, value);

-- name: faults
SELECT
    count(*) FILTER (word IS NULL OR context IS NULL),
    count(*) FILTER (NOT isfinite(value))
FROM _cells;

-- name: labels
-- `side` is the column `word` or `context`.
SELECT DISTINCT {side} AS label FROM _cells;

-- name: label_texts
SELECT side.label::VARCHAR AS text FROM ({labels}) AS side ORDER BY side.label;

-- name: number_cells
-- Replaces the labels by row numbers `a` and column numbers `b`, and sums repeated cells.
CREATE OR REPLACE TEMPORARY TABLE _numbered AS
SELECT w.place::INTEGER AS a, x.place::INTEGER AS b, sum(value)::{type} AS value
FROM _cells
JOIN (SELECT label, row_number() OVER (ORDER BY label) - 1 AS place FROM ({words})) AS w
    ON w.label = word
JOIN (SELECT label, row_number() OVER (ORDER BY label) - 1 AS place FROM ({contexts})) AS x
    ON x.label = context
GROUP BY ALL
HAVING sum(_cells.value) <> 0
ORDER BY ALL;

-- name: page_ends
-- Gives the row numbers at which to cut the matrix into pages of about `size` cells.
SELECT DISTINCT a FROM (SELECT a, row_number() OVER () AS cell FROM _numbered)
WHERE cell % $size = 0
ORDER BY a;

-- name: page
SELECT a, b, value FROM _numbered WHERE a >= $first AND a < $last;
