-- The word vectors of a store. These tables and views exist once `embed` has run.

-- name: create
CREATE OR REPLACE TABLE main._vector (
    place INTEGER NOT NULL,
    word VARCHAR NOT NULL,
    vector FLOAT[{dimensions}] NOT NULL
);

-- If the vectors are of stems or phrases, this lists the tokens and lemmas that each can start with.
-- A vector is hidden once none of them is left in the store.
CREATE OR REPLACE TABLE main._vector_source (
    word VARCHAR NOT NULL,
    source VARCHAR NOT NULL
);

CREATE OR REPLACE TABLE main._embedding (
    version VARCHAR NOT NULL,        -- new with every `embed`
    made_at TIMESTAMPTZ NOT NULL,
    dimensions INTEGER NOT NULL,
    singular_values DOUBLE[] NOT NULL,
    settings JSON NOT NULL,
    revision BIGINT NOT NULL,        -- this and the rest: `_store` as it was when counted
    next_document BIGINT NOT NULL,
    documents BIGINT NOT NULL,
    tokens BIGINT NOT NULL
);

-- name: create_views
-- The view `vectors` leaves out words that have been removed. With `all_counted`, the main index counts
-- every word that has a vector, so its vocabulary tells which remain. Otherwise the tokens are scanned.
CREATE OR REPLACE VIEW main._word_in_use AS
SELECT word FROM main._word WHERE id IN (SELECT unnest(tokens) FROM main._document)
UNION
SELECT word FROM (SELECT unnest(lemmas) AS word FROM main._document) WHERE word NOTNULL;

CREATE OR REPLACE VIEW main.vectors AS
WITH present AS (
    SELECT word FROM main.vocabulary WHERE {all_counted}
    UNION ALL
    SELECT word FROM main._word_in_use WHERE NOT {all_counted}
    UNION ALL
    SELECT word FROM main._vector_source
    WHERE NOT {all_counted} AND source IN (FROM main._word_in_use)
)
SELECT word, vector FROM main._vector WHERE word IN (FROM present) ORDER BY place;

CREATE OR REPLACE VIEW main.vectors_info AS
SELECT
    made.revision <> store.revision AS stale,
    (SELECT count(*) FROM main.vectors) AS words,
    made.dimensions, made.made_at, made.settings
FROM main._embedding AS made, main._store AS store;

-- name: uncounted
SELECT word FROM main._vector ANTI JOIN main.vocabulary USING (word) LIMIT 1;

-- name: insert_vectors
INSERT INTO main._vector SELECT place, word, vector FROM {vectors};

-- name: insert_sources
INSERT INTO main._vector_source SELECT DISTINCT word, source FROM {sources};

-- name: insert_embedding
INSERT INTO main._embedding VALUES (
    uuid(), now(), $dimensions, $singular_values, $settings,
    $revision, $next_document, $documents, $tokens
);

-- name: embedding
SELECT version, singular_values, settings, revision, next_document, documents, tokens
FROM main._embedding;

-- name: vectors
-- The rows come in the order in which they were stored. The view would sort them, which is far slower.
SELECT place, word, vector FROM main._vector;

-- name: hidden
SELECT place FROM main._vector ANTI JOIN (SELECT word FROM main.vectors) USING (word);

-- name: info
SELECT stale, words, dimensions, epoch(made_at) AS made_at, settings FROM main.vectors_info;

-- name: drop_removed_words
DELETE FROM main._vector WHERE word NOT IN (SELECT word FROM main.vectors);
DELETE FROM main._vector_source WHERE source NOT IN (FROM main._word_in_use);
