-- The tables of a store. Names that start with an underscore are internal;
-- docs/reference/format.md explains them.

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
    removed_tokens BIGINT NOT NULL,  -- since _word was last rid of unused words
    fields_revision BIGINT NOT NULL, -- rises when stored documents get other fields or sources
    fed_at BIGINT NOT NULL,          -- when a feed last committed, in nanoseconds; 0 once it ends
    largest_document BIGINT NOT NULL -- no `size` in _document is greater
);

CREATE TABLE main._index (
    number INTEGER NOT NULL,         -- names its tables: _words_N, _base_N and _delta_N
    name VARCHAR NOT NULL,
    options JSON NOT NULL,
    units BIGINT NOT NULL,
    base_cells BIGINT NOT NULL,
    delta_cells BIGINT NOT NULL,
    upserted_cells BIGINT NOT NULL   -- cells changed in the base since it was written in order
);

CREATE TABLE main._word (
    id INTEGER NOT NULL,
    word VARCHAR NOT NULL USING COMPRESSION uncompressed  -- scanned at every change
);

-- The folded form, lemma or stem of each word. A newer stemmer might give another, so it is stored.
CREATE TABLE main._mapped (
    step VARCHAR NOT NULL,           -- 'fold', 'lemma', 'stem en', or 'supplied' for given lemmas
    word INTEGER NOT NULL,
    result INTEGER                   -- NULL for a token that is dropped
);

-- The phrases, synonyms and vocabulary of the indexes that make terms, as ids of _word.
CREATE TABLE main._listed (
    key VARCHAR NOT NULL,            -- a digest of the options that decide them
    list VARCHAR NOT NULL,           -- a step's number, 'vocabulary', or 'words' for all as typed
    words INTEGER[] NOT NULL,
    term INTEGER                     -- what a step makes of these words
);

-- DuckDB reads and writes 2,048 rows at a time, and 2,048 long documents would not fit in memory.
-- So a long document is followed by padding: one empty row for each of its kilobytes.
-- Read the view _document, which leaves the padding out. In a store with parts it reads those too.
CREATE TABLE main._document_row (
    number BIGINT,
    id VARCHAR USING COMPRESSION zstd,
    id_hash UINTEGER,                -- the CRC-32 of the id, far quicker to scan
    text VARCHAR USING COMPRESSION zstd,
    length INTEGER,
    source VARCHAR,
    "positional" BOOLEAN,            -- whether the id is a place in the source
    provenance VARCHAR,              -- JSON that tells sources of one name apart, such as the sheet
    unterminated BOOLEAN,            -- whether the text ends its file, without a line ending
    added_at TIMESTAMPTZ,
    fields VARCHAR,                  -- a JSON object
    meanings VARCHAR,                -- another, with the dates and numbers that need interpreting
    overlay VARCHAR,                 -- another, with what `update` set; null in it unsets a field
    given BOOLEAN,                   -- whether the tokens were given, not found in the text
    -- Ids of _word, complete whatever an index takes out.
    tokens INTEGER[],
    tags VARCHAR[],                  -- this and the next three: one for each token, if given
    lemmas VARCHAR[],
    heads INTEGER[],                 -- from 1 within the sentence, and 0 for its root
    relations VARCHAR[],
    sentences INTEGER[],             -- the lengths of given sentences
    sentence_ends BLOB,              -- these two: as an index counted them; see text/segments.py
    paragraph_ends BLOB,
    size BIGINT,                     -- about how many bytes the row takes in memory
    padding_of BIGINT                -- in an empty row, the number of its document
);

CREATE VIEW main._document AS
SELECT * EXCLUDE (padding_of) FROM main._document_row WHERE padding_of IS NULL;

-- How many documents give each field a value of each kind. The typed columns follow from this.
CREATE TABLE main._field (
    name VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    documents BIGINT NOT NULL
);

-- A digest of each `add` whose ids were generated, so that a repeat of it can get a notice.
CREATE TABLE main._call (
    digest VARCHAR NOT NULL,
    document BIGINT NOT NULL
);

CREATE VIEW main.tokens AS
SELECT token.id, token.position, spelling.word, token.tag
FROM (
    SELECT
        id,
        generate_subscripts(tokens, 1) AS position,
        unnest(tokens) AS word_id,
        unnest(tags) AS tag
    FROM main._document
) AS token
-- DuckDB keeps the smaller side of a join in memory, and estimates a whole list as one row. The words
-- pass through a list so that they look smaller than the tokens of a few long documents.
JOIN (
    SELECT unnest(list(id)) AS id, unnest(list(word)) AS word FROM main._word
) AS spelling ON spelling.id = token.word_id;
