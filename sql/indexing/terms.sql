-- Reads and writes what turns tokens into terms: the stems and lemmas in `_mapped`, and the phrases,
-- synonyms and word lists in `_listed`.

-- name: mapped
SELECT word, result FROM main._mapped WHERE step = $step;

-- name: insert_mapped
INSERT INTO main._mapped SELECT $step, word, result FROM {rows};

-- name: forget_mapped
DELETE FROM main._mapped WHERE step NOT IN (SELECT unnest($steps));

-- name: listed
SELECT list, words, term FROM main._listed WHERE key = $key AND list <> 'words';

-- name: insert_listed
INSERT INTO main._listed SELECT $key, $list, words, term FROM {rows};

-- name: forget_listed
DELETE FROM main._listed WHERE key NOT IN (SELECT unnest($keys));

-- name: supplied_lemmas
-- The lemmas that came with some tokens, the commonest first.
SELECT id, lemma
FROM (SELECT unnest(tokens) AS id, unnest(lemmas) AS lemma FROM main._document WHERE lemmas NOTNULL)
SEMI JOIN {tokens} USING (id)
WHERE lemma NOTNULL
GROUP BY id, lemma
ORDER BY count(*) DESC, lemma;
