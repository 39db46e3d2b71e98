-- The documents that `related` starts from and ends with.

-- name: with_id
SELECT number, length FROM main._document WHERE id_hash = $id_hash AND id = $id;

-- name: ids
SELECT number, id FROM main._document WHERE number IN (SELECT number FROM {wanted});

-- name: openings
SELECT id, coalesce(text[:400], '') AS opening FROM documents WHERE list_contains($ids, id);
