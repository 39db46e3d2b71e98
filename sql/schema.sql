-- The tables of a store, format version 1. Names that start with an underscore are internal;
-- docs/format.md explains them.

-- name: create
CREATE TABLE main._store (
    format_version INTEGER NOT NULL,
    identity VARCHAR NOT NULL,       -- shared by a store and its copies
    token_options JSON NOT NULL,
    is_copy BOOLEAN NOT NULL,        -- made by `compact --to`, with its documents still the same
    revision BIGINT NOT NULL,        -- rises with every change of the documents
    next_document BIGINT NOT NULL,   -- numbers and ids are never used twice
    next_word INTEGER NOT NULL,
    documents BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    removed_tokens BIGINT NOT NULL   -- since _word was last rid of unused words
);

CREATE TABLE main._index (
    number INTEGER NOT NULL,         -- names its tables: _words_N, _base_N and _delta_N
    name VARCHAR NOT NULL,
    options JSON NOT NULL,
    units BIGINT NOT NULL,
    base_cells BIGINT NOT NULL,
    delta_cells BIGINT NOT NULL
);

CREATE TABLE main._word (
    id INTEGER NOT NULL,
    word VARCHAR NOT NULL USING COMPRESSION uncompressed  -- scanned at every change
);

CREATE TABLE main._document (
    number BIGINT NOT NULL,
    id VARCHAR NOT NULL USING COMPRESSION uncompressed,
    id_hash UINTEGER NOT NULL,       -- the CRC-32 of the id, far quicker to scan
    text VARCHAR USING COMPRESSION uncompressed,
    length INTEGER NOT NULL,
    source VARCHAR,
    "positional" BOOLEAN NOT NULL,     -- whether the id is a place in the source
    added_at TIMESTAMPTZ NOT NULL,
    fields VARCHAR NOT NULL,         -- a JSON object
    given BOOLEAN NOT NULL,          -- whether the tokens were given, not found in the text
    -- Ids of _word, complete whatever an index takes out.
    tokens INTEGER[] NOT NULL USING COMPRESSION uncompressed,
    tags VARCHAR[],
    sentences INTEGER[]              -- the lengths of given sentences
);

-- How many documents give each field a value of each kind. The typed columns follow from this.
CREATE TABLE main._field (
    name VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    arrival BIGINT NOT NULL,         -- the first document number of the call that brought it
    documents BIGINT NOT NULL
);

-- Calls whose ids were made up, so that running one again can be noticed.
CREATE TABLE main._call (
    digest VARCHAR NOT NULL,
    document BIGINT NOT NULL
);

CREATE VIEW main.tokens AS
SELECT token.id, token.position, _word.word, token.tag
FROM (
    SELECT
        id,
        generate_subscripts(tokens, 1) AS position,
        unnest(tokens) AS word_id,
        unnest(tags) AS tag
    FROM main._document
) AS token
JOIN main._word ON _word.id = token.word_id;

-- name: documents_view
CREATE OR REPLACE VIEW main._documents AS
SELECT
    number AS _number,
    id, text, length::BIGINT AS length, source, added_at, fields::JSON AS fields
    {columns}
FROM main._document;

CREATE OR REPLACE VIEW main.documents AS
SELECT * EXCLUDE (_number) FROM main._documents;
