-- The users' fields, which are kept as JSON and read as typed columns.

-- name: kinds
-- How many of these documents give each field a value of each kind.
WITH distinct_fields AS (
    SELECT fields, count(*) AS documents FROM {documents} WHERE fields <> '{{}}' GROUP BY fields
),
entries AS (
    SELECT
        unnest(json_keys(fields)) AS name,
        unnest(json_extract(fields, '$.*')) AS value,
        documents
    FROM distinct_fields
),
distinct_entries AS (
    SELECT name, value, sum(documents) AS documents FROM entries GROUP BY name, value
),
classified AS (
    SELECT
        name,
        documents,
        CASE coalesce(json_type(value), 'NULL')
            WHEN 'VARCHAR' THEN CASE
                WHEN NOT regexp_matches(value, '^"\d\d(\d\d-|:)') THEN 'VARCHAR'
                WHEN {date} IS NOT NULL THEN 'DATE'
                WHEN {timestamp} IS NOT NULL THEN 'TIMESTAMP'
                WHEN {timestamptz} IS NOT NULL THEN 'TIMESTAMPTZ'
                WHEN {time} IS NOT NULL THEN 'TIME'
                ELSE 'VARCHAR'
            END
            WHEN 'UBIGINT' THEN if(value::UBIGINT < 9223372036854775808, 'BIGINT', 'VARCHAR')
            WHEN 'ARRAY' THEN CASE json_structure(value)::VARCHAR
                WHEN '["NULL"]' THEN 'NULL[]'
                WHEN '["VARCHAR"]' THEN 'VARCHAR[]'
                WHEN '["UBIGINT"]' THEN 'BIGINT[]'
                WHEN '["BIGINT"]' THEN 'BIGINT[]'
                WHEN '["DOUBLE"]' THEN 'DOUBLE[]'
                WHEN '["BOOLEAN"]' THEN 'BOOLEAN[]'
                ELSE 'JSON'
            END
            WHEN 'OBJECT' THEN 'JSON'
            ELSE coalesce(json_type(value), 'NULL')
        END AS kind
    FROM distinct_entries
)
SELECT name, kind, sum(documents)::BIGINT FROM classified GROUP BY name, kind ORDER BY name, kind;

-- name: stored_since
(SELECT fields FROM main._document WHERE number >= $first)

-- name: load
SELECT name, kind, arrival, documents FROM main._field ORDER BY arrival, name, kind;

-- name: save
DELETE FROM main._field;
INSERT INTO main._field SELECT name, kind, arrival, documents FROM {kinds};

-- Each block below reads one JSON value as a type, or as NULL where it does not fit. Casts alone
-- would be too lenient: they read 01/02/03 as a date, and "007" as 7.

-- name: as_text
({value} ->> '$')

-- name: as_json
nullif({value}::VARCHAR, 'null')::JSON

-- name: as_number
TRY_CAST({value}::VARCHAR AS {type})

-- name: as_boolean
CASE {value}::VARCHAR WHEN 'true' THEN true WHEN 'false' THEN false END

-- name: as_list
TRY_CAST({value} AS {type})

-- name: as_time
TRY_CAST(regexp_extract({value} ->> '$', {pattern}) AS {type})
