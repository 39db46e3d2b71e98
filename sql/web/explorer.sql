-- What the explorer's pages read, besides the answers of `Store`'s own questions.

-- name: state
-- `version` differs after any change to the documents or the indexes, but not after `embed`.
SELECT
    documents,
    tokens,
    token_options ->> 'language' AS language,
    hash(store, (SELECT list(each ORDER BY number) FROM main._index AS each))::VARCHAR AS version
FROM main._store AS store;

-- name: indexes
SELECT name, options FROM main._index ORDER BY number;

-- name: columns
SELECT column_name, column_type FROM (DESCRIBE documents);

-- name: range
SELECT min({value})::VARCHAR AS low, max({value})::VARCHAR AS high, count({value}) AS documents
FROM documents;

-- name: values
SELECT value::VARCHAR AS value, count(*) AS documents
FROM (SELECT {value} AS value FROM documents)
WHERE value IS NOT NULL
GROUP BY ALL
ORDER BY documents DESC, 1;

-- name: distinct
SELECT DISTINCT value
FROM (SELECT ({value})::DOUBLE AS value FROM documents WHERE {where})
WHERE isfinite(value)
ORDER BY value;

-- name: any
SELECT id FROM documents WHERE {where} LIMIT 1;

-- name: suggestions
SELECT word, frequency FROM {index}.vocabulary
WHERE regexp_full_match(word, ?)
ORDER BY frequency DESC, word;

-- name: document
SELECT * EXCLUDE (fields) FROM documents WHERE id = $id;

-- name: spaced_tokens
SELECT coalesce(string_agg(word, ' ' ORDER BY position), '') AS text FROM tokens WHERE id = $id;

-- name: sources
SELECT source, count(*) AS documents, sum(length)::BIGINT AS tokens, max(added_at) AS added_at
FROM documents
WHERE contains(lower(coalesce(source, '')), lower($find))
GROUP BY source
ORDER BY max(documents.added_at) DESC, source;

-- name: removal
-- What removing the documents that match a condition would take away, with a few examples.
SELECT
    count(*) AS documents,
    coalesce(sum(length), 0)::BIGINT AS tokens,
    count(DISTINCT source) AS sources,
    list_sort(list(DISTINCT source))[:10] AS names,
    min_by(left(text, 200), id, 3) AS texts
FROM documents
WHERE {where};

-- name: prefixes
-- What stands before the ids of the sources with the given names.
SELECT DISTINCT coalesce(provenance ->> 'prefix', '') AS prefix FROM main._document
WHERE source IN (SELECT unnest($names::VARCHAR[]));

-- name: updated
-- The sources in whose documents `update` has set or unset fields.
SELECT DISTINCT source FROM main._document WHERE overlay IS NOT NULL;

-- name: likes
-- The sources, first those that an upload may be a version of: by their name, ids or texts.
WITH compared AS (
    SELECT
        source,
        source IN (SELECT unnest($names::VARCHAR[])) AS has_name,
        id IN (SELECT unnest($ids::VARCHAR[])) AS has_id,
        (text IN (SELECT unnest($texts::VARCHAR[]))) IS TRUE AS has_text
    FROM documents
    WHERE source IS NOT NULL
)
SELECT
    source, has_name, count(*) AS documents, bool_or(has_id) AS has_ids,
    bool_or(has_text) AS has_texts, bool_or(has_name OR has_id OR has_text) AS is_alike
FROM compared
GROUP BY source, has_name
ORDER BY source = $chosen DESC, has_name DESC, count_if(has_id OR has_text) DESC, source;
