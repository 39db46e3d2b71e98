-- Rows of baskets or sessions, in any order, become one document each. Run on a private connection.

-- name: create
-- A session's row has `moment`, the JSON of its --order-field, and the two positions that this can
-- mean: 01/02/2024 is in February or in January.
CREATE TABLE arrived (
    id VARCHAR,
    text VARCHAR,
    tokens VARCHAR[],
    fields VARCHAR,
    source VARCHAR,
    moment VARCHAR,
    one DECIMAL(38, 9),
    other DECIMAL(38, 9)
);

-- name: insert
INSERT INTO arrived BY NAME FROM batch;

-- name: readings
-- Which of the positions some row needs, and a value that has two.
SELECT
    bool_or(one IS NOT NULL AND other IS NULL) AS needs_one,
    bool_or(one IS NULL AND other IS NOT NULL) AS needs_other,
    min(moment) FILTER (one <> other) AS ambiguous
FROM arrived;

-- name: divide
-- A sort can spill to disk and a list() cannot, so documents are gathered a part at a time.
CREATE TABLE divided AS
SELECT
    rank() OVER (ORDER BY id) // $rows AS part,
    if($needs_other, coalesce(other, one), coalesce(one, other)) AS position,
    rowid AS arrival,
    * EXCLUDE (one, other)
FROM arrived
ORDER BY id;

-- name: parts
DROP TABLE arrived;
SELECT DISTINCT part FROM divided ORDER BY part;

-- name: baskets
WITH items AS (
    SELECT id, source, unnest(if(len(tokens) > 0, tokens, [text])) AS item
    FROM divided
    WHERE part = $part
)
SELECT
    id,
    list_sort(list_distinct(list(nullif(item, '')))) AS tokens,
    min(source) AS source,
    nullif(list_sort(list_distinct(list(source))), []) AS files
FROM items
GROUP BY id
ORDER BY id;

-- name: sessions
-- Rows at one position stay in the order in which they came.
SELECT
    id,
    flatten(list(if(len(tokens) > 0, tokens, [text]) ORDER BY position, arrival))
        .list_filter(lambda item: item <> '') AS tokens,
    min(source) AS source,
    nullif(list_sort(list_distinct(list(source))), []) AS files,
    arg_min(moment, (position, arrival)) AS first
FROM divided
WHERE part = $part
GROUP BY id
ORDER BY id;

-- name: fields
-- A document has each field on which its rows agree, as on the date and unlike on the quantity.
-- A session also has the last value of its --order-field.
WITH rows AS (
    SELECT id, fields, moment, position, arrival FROM divided WHERE part = $part
),
entries AS (
    SELECT
        id,
        unnest(json_keys(fields)) AS name,
        unnest(json_extract_string(fields, '$.*')) AS value
    FROM (SELECT DISTINCT id, fields FROM rows WHERE fields <> '{{}}')
),
kept AS (
    SELECT id, name, min(value) AS value
    FROM entries
    WHERE value <> 'null'
    GROUP BY id, name
    HAVING min(value) = max(value)
    UNION ALL
    SELECT id, $order_field, arg_max(moment, (position, arrival))
    FROM rows
    WHERE moment IS NOT NULL
    GROUP BY id
),
objects AS (
    SELECT id, array_to_string(list_sort(list(to_json(name)::VARCHAR || ':' || value)), ',') AS entries
    FROM kept
    GROUP BY id
)
SELECT concat('{{', entries, '}}') AS fields
FROM (SELECT DISTINCT id FROM rows) LEFT JOIN objects USING (id)
ORDER BY id;
