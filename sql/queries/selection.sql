-- Chooses and looks up words in a table of them, such as an index's `_words_1`.

-- name: counted
-- Makes such a table from statistics that were counted for one question.
SELECT id, word, frequency, documents, row_sum, column_sum
FROM {statistics} JOIN {spellings} USING (id);

-- name: top
-- Selects words by --hide, --min-count and --max-words. `_rank` gives the score of --rank-by.
WITH common AS NOT MATERIALIZED (
    SELECT * FROM /*{words}*/ _words_1 ANTI JOIN /*{hidden}*/ (SELECT 'the' AS word) USING (word)
    WHERE frequency >= /*$min_count*/ 5
),
-- Count the words that reach each score, to find the lowest score that can be chosen. Sorting only
-- the words from there up is many times as quick as sorting all.
reaching AS (
    SELECT
        _rank(/*$rank_by*/ 'frequency', frequency, documents, /*$documents*/ 1e6) AS rank,
        sum(count(*)) OVER (ORDER BY rank DESC) AS words
    FROM /*{words}*/ _words_1
    WHERE frequency >= /*$min_count*/ 5
    GROUP BY rank
),
best AS (
    SELECT * EXCLUDE (rank) FROM (
        SELECT *, _rank(/*$rank_by*/ 'frequency', frequency, documents, /*$documents*/ 1e6) AS rank
        FROM common
    )
    WHERE rank >= (
        SELECT coalesce(max(rank), 0) FROM reaching
        WHERE words >= /*$max_words*/ 1000 + /*$hidden_words*/ 1
    )
    ORDER BY rank DESC, frequency DESC, word
    LIMIT /*$max_words*/ 1000
),
-- Without --max-words, `best` and its sort are skipped.
chosen AS (
    FROM common WHERE /*$max_words*/ 1000 ISNULL
    UNION ALL
    FROM best WHERE /*$max_words*/ 1000 NOTNULL
)
SELECT * FROM chosen
ORDER BY CASE /*$order*/ 'frequency' WHEN 'frequency' THEN frequency END DESC, word;

-- name: top_of_groups
-- Applies --max-words within each group, to statistics that were counted for one question.
SELECT "group", id FROM {words} JOIN {spellings} USING (id)
QUALIFY $max_words >= row_number() OVER (
    PARTITION BY "group"
    ORDER BY _rank($rank_by, frequency, documents, all_documents) DESC, frequency DESC, word
);

-- name: listed
-- Finds the rows of the `wanted` words.
SELECT * FROM {words} SEMI JOIN {wanted} USING (word);

-- name: ids_of
-- Finds the ids of many words at once.
SELECT word, id FROM _words_1 SEMI JOIN {wanted} USING (word);

-- name: ids
-- Finds the ids of one word's two spellings. The limit ends the scan once they are found.
SELECT word, id FROM _words_1 WHERE word IN (/*$typed*/ 'Oil', /*$folded*/ 'oil')
LIMIT if(/*$typed*/ 'Oil' = /*$folded*/ 'oil', 1, 2);

-- name: slips
-- Finds the words that are at most two slips of the keyboard away, ignoring accents.
WITH close AS MATERIALIZED (
    SELECT word, frequency, strip_accents(word) AS plain FROM _words_1
    WHERE abs(length(word) - length(/*$word*/ 'oyl')) <= 2
        AND levenshtein(plain, strip_accents(/*$word*/ 'oyl')) <= 2
)
SELECT word, damerau_levenshtein(plain, strip_accents(/*$word*/ 'oyl')) AS edits FROM close
WHERE edits <= length(/*$word*/ 'oyl') // 3
ORDER BY edits, frequency DESC, word
LIMIT 3;

-- name: near_spellings
-- Finds words to suggest for one that is unknown.
SELECT word FROM _words_1
WHERE abs(length(word) - length(/*$word*/ 'oyl')) <= 3
ORDER BY jaro_winkler_similarity(word, /*$word*/ 'oyl') DESC, frequency DESC
LIMIT 50;
