-- Choosing words from an index's table of them.

-- name: counted
-- Such a table, from statistics that were counted for the question.
SELECT id, word, frequency, documents, row_sum, column_sum
FROM {statistics} JOIN {spellings} USING (id);

-- name: top
WITH common AS NOT MATERIALIZED (
    SELECT * FROM /*{words}*/ _words_1 ANTI JOIN /*{hidden}*/ (SELECT 'the' AS word) USING (word)
    WHERE frequency >= /*$min_count*/ 5
),
-- How many words reach each rank. Sorting only those that can be chosen is many times as quick.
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
-- Without a limit, this saves one of the two sorts.
chosen AS (
    FROM common WHERE /*$max_words*/ 1000 ISNULL
    UNION ALL
    FROM best WHERE /*$max_words*/ 1000 NOTNULL
)
SELECT * FROM chosen
ORDER BY CASE /*$order*/ 'frequency' WHEN 'frequency' THEN frequency END DESC, word;

-- name: top_of_groups
-- The same within each group, from statistics that were counted for the question.
SELECT "group", id FROM {words} JOIN {spellings} USING (id)
QUALIFY $max_words >= row_number() OVER (
    PARTITION BY "group"
    ORDER BY _rank($rank_by, frequency, documents, all_documents) DESC, frequency DESC, word
);

-- name: named
SELECT * FROM {words} SEMI JOIN {wanted} USING (word);

-- name: ids
SELECT word, id FROM _words_1 WHERE word IN (/*$typed*/ 'Oil', /*$folded*/ 'oil')
LIMIT if(/*$typed*/ 'Oil' = /*$folded*/ 'oil', 1, 2);

-- name: near_spellings
SELECT word FROM _words_1
WHERE abs(length(word) - length(/*$word*/ 'oyl')) <= 3
ORDER BY jaro_winkler_similarity(word, /*$word*/ 'oyl') DESC, frequency DESC
LIMIT 50;
