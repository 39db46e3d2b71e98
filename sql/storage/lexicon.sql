-- The table `_word`, which gives each word an id. `spellings` stands for that table or, in a question
-- that makes terms of its own, for `with_temporary`.

-- name: find
SELECT word, id, place FROM {spellings} JOIN {wanted} USING (word);

-- name: insert
INSERT INTO main._word SELECT id, word FROM {rows};

-- name: spell
SELECT id, word FROM {spellings} SEMI JOIN {wanted} USING (id) ORDER BY id;

-- name: with_temporary
-- The stored words, and the terms that were made for one question.
SELECT id, word FROM main._word UNION ALL SELECT id, word FROM {temporary};

-- name: like
SELECT id FROM {spellings} WHERE word LIKE $like ESCAPE '\' ORDER BY id;

-- name: in_use
SELECT id, word FROM main._word
WHERE id IN (SELECT DISTINCT unnest(tokens) FROM main._document)
ORDER BY id;

-- name: occurring
SELECT DISTINCT id FROM (SELECT unnest(tokens) AS id FROM main._document)
SEMI JOIN {wanted} USING (id);

-- name: prune
-- Deletes the unused words. A word stays if it is a token, a lemma or an entry of an index's lists, or
-- if one of those is folded or stemmed to it.
CREATE TEMPORARY TABLE in_use AS
SELECT DISTINCT unnest(tokens) AS id FROM main._document
UNION SELECT id FROM main._word WHERE word IN (SELECT unnest(lemmas) FROM main._document)
UNION SELECT unnest(words) FROM main._listed
UNION SELECT term FROM main._listed WHERE term NOTNULL;

INSERT INTO in_use
SELECT result FROM main._mapped WHERE step = 'fold' AND result NOTNULL AND word IN (FROM in_use);

DELETE FROM main._mapped WHERE word NOT IN (FROM in_use);

DELETE FROM main._word
WHERE id NOT IN (FROM in_use UNION ALL SELECT result FROM main._mapped WHERE result NOTNULL);

DROP TABLE in_use;

-- name: all
SELECT id, word FROM main._word ORDER BY id;

-- name: faults
-- Counts, for `check`, the token ids that have no word, and the words or ids that are stored twice.
SELECT
    (SELECT count(*) FROM (SELECT DISTINCT unnest(tokens) AS id FROM main._document)
        ANTI JOIN main._word USING (id)),
    (SELECT count(*) - least(count(DISTINCT id), count(DISTINCT word)) FROM main._word);
