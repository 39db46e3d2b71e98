-- Looks up documents for `related`: the one that it is asked about, and those that it finds.

-- name: with_id
SELECT number, length FROM main._document WHERE id_hash = $id_hash AND id = $id;

-- name: ids
SELECT number, id FROM main._document WHERE number IN (SELECT number FROM {wanted});

-- name: openings
-- Gives the start of each document's text, to show beside its id.
SELECT id, coalesce(text[:400], '') AS opening FROM documents WHERE list_contains($ids, id);
