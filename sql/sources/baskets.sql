-- Gathers rows of one item each, in any order, into baskets. It runs on a temporary database.

-- name: create_rows
-- `id` is the basket, and `text` or `tokens` the item. With --order-field, `order_value` is that
-- field's JSON, and the last two columns are its positions: 01/02/2024 is in February or in January.
CREATE TABLE arrived (
    id VARCHAR,
    text VARCHAR,
    tokens VARCHAR[],
    fields VARCHAR,
    source VARCHAR,
    order_value VARCHAR,
    day_or_point DECIMAL(38, 9),
    month_or_comma DECIMAL(38, 9)
);

-- name: insert_rows
INSERT INTO arrived BY NAME FROM batch;

-- name: evidence_of_order
-- For each file, a value that only the one locale format can read, one that only the other can, and
-- one that they read differently. Each is NULL if the file has no such value.
SELECT
    source,
    min(order_value) FILTER (month_or_comma IS NULL) AS day_or_point,
    min(order_value) FILTER (day_or_point IS NULL) AS month_or_comma,
    min(order_value) FILTER (day_or_point <> month_or_comma) AS ambiguous
FROM arrived
WHERE day_or_point IS DISTINCT FROM month_or_comma
GROUP BY source
ORDER BY source;

-- name: sort_into_groups
-- A sort can spill to disk and a list() cannot, so baskets are gathered about $rows rows at a time.
CREATE TABLE sorted AS
SELECT
    rank() OVER (ORDER BY id) // $rows AS group_number,
    if(
        coalesce(source, '') IN (SELECT unnest($month_or_comma_files::VARCHAR[])),
        coalesce(month_or_comma, day_or_point),
        coalesce(day_or_point, month_or_comma)
    ) AS position,
    arrival,
    id, text, tokens, fields, source, order_value
FROM (SELECT rowid AS arrival, * FROM arrived)
ORDER BY id;

-- name: groups
DROP TABLE arrived;
SELECT DISTINCT group_number FROM sorted ORDER BY group_number;

-- name: items
WITH items AS (
    SELECT id, source, unnest(if(len(tokens) > 0, tokens, [text])) AS item
    FROM sorted
    WHERE group_number = $group
)
SELECT
    id,
    list_sort(list_distinct(list(nullif(item, '')))) AS tokens,
    min(source) AS source,
    nullif(list_sort(list_distinct(list(source))), []) AS files
FROM items
GROUP BY id
ORDER BY id;

-- name: ordered_items
-- Rows at one position stay in the order in which they came.
SELECT
    id,
    flatten(list(if(len(tokens) > 0, tokens, [text]) ORDER BY position, arrival))
        .list_filter(lambda item: item <> '') AS tokens,
    min(source) AS source,
    nullif(list_sort(list_distinct(list(source))), []) AS files,
    min(position)::VARCHAR AS first_position
FROM sorted
WHERE group_number = $group
GROUP BY id
ORDER BY id;

-- name: fields
-- A document has each field on which its rows agree, as on the date and unlike on the quantity.
-- An ordered basket also has the last value of its --order-field.
WITH rows AS (
    SELECT id, fields, order_value, position, arrival FROM sorted WHERE group_number = $group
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
    SELECT id, $order_field, arg_max(order_value, (position, arrival))
    FROM rows
    WHERE order_value IS NOT NULL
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
