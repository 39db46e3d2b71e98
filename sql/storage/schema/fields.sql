-- The users' fields, which are kept as JSON and read as typed columns.

-- name: load
SELECT name, kind, documents FROM main._field;

-- name: save
DELETE FROM main._field;
INSERT INTO main._field SELECT name, kind, documents FROM {tally};

-- name: typed
-- `parsed` reads each document's JSON once, and `columns` picks the typed values out of that.
SELECT
    number AS _number,
    id, text, length::BIGINT AS length, source, added_at, fields::JSON AS fields
    {columns}
FROM (SELECT * {parsed} FROM {rows});

-- name: view
CREATE OR REPLACE VIEW main.documents AS SELECT * EXCLUDE (_number) FROM ({typed});

-- name: values
-- A text column's distinct raw values, each with its parsed value.
SELECT DISTINCT {value}, _meaning::VARCHAR
FROM (SELECT {parsed_value} AS _meaning {columns} FROM (SELECT * {parsed} FROM {rows}))
WHERE {value} IS NOT NULL
ORDER BY ALL;

-- name: between
-- The documents with fields in a range of numbers.
SELECT number, length FROM main._document
WHERE number >= $start AND number < $stop AND fields <> '{{}}'
ORDER BY number;

-- name: set
UPDATE {rows} AS stored
SET fields = new.fields, meanings = new.meanings,
    overlay = new.overlay, size = size + new.growth
FROM {documents} AS new
WHERE stored.number = new.number AND stored.number BETWEEN $first AND $last;

-- name: as_spelled
-- Gives a number as its source spelled it. Parsing the JSON has turned 1.10 into 1.1, which would be
-- wrong in a column of text.
CASE
    WHEN regexp_extract(fields, {pattern}, 1) <> ''
        AND TRY_CAST(regexp_extract(fields, {pattern}, 1) AS DOUBLE) = TRY_CAST({value} AS DOUBLE)
    THEN regexp_extract(fields, {pattern}, 1)
    ELSE {value}
END
