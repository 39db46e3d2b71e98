-- What the explorer's pages read beside the answers of `Store`'s own questions.

-- name: state
-- `version` differs after any change to the documents or the indexes, but not after `embed`.
SELECT
    documents,
    token_options ->> 'language' AS language,
    hash(store, (SELECT list(each ORDER BY number) FROM main._index AS each))::VARCHAR AS version
FROM main._store AS store;

-- name: columns
SELECT column_name, column_type FROM (DESCRIBE documents);

-- name: range
SELECT min({value})::VARCHAR AS low, max({value})::VARCHAR AS high FROM documents;

-- name: values
SELECT value::VARCHAR AS value, count(*) AS documents
FROM (SELECT {value} AS value FROM documents)
WHERE value IS NOT NULL
GROUP BY ALL
ORDER BY documents DESC, 1;

-- name: suggestions
SELECT word, frequency FROM {index}.vocabulary
WHERE regexp_full_match(word, ?)
ORDER BY frequency DESC, word;

-- name: document
SELECT * EXCLUDE (text, fields) FROM documents WHERE id = $id;

-- name: passage
-- At most `size` characters of a document, around the first place that holds `line`.
WITH whole AS ({text}),
placed AS (SELECT text, greatest(strpos(text, $line) - $size // 2, 1) AS start FROM whole)
SELECT substr(text, start, $size) AS text, length(text) > $size AS is_cut FROM placed;

-- name: text
SELECT text FROM documents WHERE id = $id;

-- name: spaced_tokens
-- As `kwic` shows a document that came as tokens.
SELECT coalesce(string_agg(word, ' ' ORDER BY position), '') AS text FROM tokens WHERE id = $id;
