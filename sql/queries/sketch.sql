-- Ranks a word's partners in each relation and role. `links` has a row for each of its links.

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
        relation, role, word AS context, count, f1 AS links,
        f1, frequency::DOUBLE AS f2, NULL::DOUBLE AS r, NULL::DOUBLE AS c, NULL::DOUBLE AS n,
        NULL::DOUBLE AS t
    FROM counted JOIN /*{contexts}*/ _words_1 USING (id)
    WHERE count >= /*$min_pair_count*/ 0
),
ranked AS (
    SELECT relation, role, context, count, logdice, links, row_number() OVER (
        PARTITION BY relation, role ORDER BY logdice DESC, count DESC, context
    ) AS place
    FROM _scored(cells)
)
SELECT relation, role, context, count, logdice FROM ranked
WHERE place <= coalesce(/*$limit*/ 10, place)
ORDER BY links DESC, relation, role, place;
