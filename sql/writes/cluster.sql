-- What the writer and the workers of a cluster ask, besides what any change does.

-- name: candidates
-- The stored documents that may have the ids of each partition, going by `id_hashes`. The stored
-- `id_hash` is too narrow: in a large store, every partition would have candidates in every part.
SELECT "partition", number, length, wide_hash
FROM main._document JOIN {hashes} ON wide_hash = (hash(id) >> 1)::BIGINT
ORDER BY "partition", number;

-- name: digests
-- Documents with a digest in place of each column that may be long. A text decides its tokens.
SELECT * REPLACE (
    md5(text) AS text,
    CASE WHEN given THEN md5(to_json(tokens)) END AS tokens,
    md5(to_json(tags)) AS tags,
    md5(to_json(sentences)) AS sentences,
    md5(to_json(lemmas)) AS lemmas,
    md5(to_json(heads)) AS heads,
    md5(to_json(relations)) AS relations
)
FROM {documents}
ORDER BY number;

-- name: id_hashes
-- Wide enough that billions of ids seldom share one. They are never stored.
SELECT (hash(id) >> 1)::BIGINT FROM {ids};

-- name: now
-- The start of the transaction, which is the `added_at` of all its documents.
SELECT epoch(now());

-- name: time_zone
-- Workers take the writer's time zone, since a --where condition may compare times.
SELECT current_setting('TimeZone');

-- name: set_time_zone
SET TimeZone = {zone};
