-- Makes a word sketch: the word's best partners in each grammatical relation. `links` has a row for
-- each of the word's dependency links, with its partner's `id`. `is_head` says that the word is the head.

WITH counted AS (
    SELECT
        relation, if(is_head, 'head', 'dependent') AS role, id, count(*) AS count,
        sum(count(*)) OVER (PARTITION BY relation, is_head)::DOUBLE AS f1
    FROM /*{links}*/ (SELECT 'amod' AS relation, true AS is_head, 7 AS id)
    GROUP BY relation, is_head, id
),
-- Only logDice is used, so the margins that it does not need are NULL.
cells AS (
    SELECT
        relation, role, word AS context, count, f1 AS relation_total,
        f1, frequency::DOUBLE AS f2, NULL::DOUBLE AS r, NULL::DOUBLE AS c, NULL::DOUBLE AS n,
        NULL::DOUBLE AS t
    FROM counted JOIN /*{contexts}*/ _words_1 USING (id)
    WHERE count >= /*$min_pair_count*/ 0
),
ranked AS (
    SELECT relation, role, context, count, logdice, relation_total, row_number() OVER (
        PARTITION BY relation, role ORDER BY logdice DESC, count DESC, context
    ) AS place
    FROM _scored(cells)
)
SELECT relation, role, context, count, logdice FROM ranked
WHERE place <= coalesce(/*$limit*/ 10, place)
ORDER BY relation_total DESC, relation, role, place;
