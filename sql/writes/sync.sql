-- Which documents each source gave.

-- name: sources
-- Format 1 recorded no provenance. There, only an id that is a path or a place shows its prefix.
SELECT
    source,
    coalesce(provenance, $plain) AS provenance,
    provenance IS NULL AND NOT "positional" AS is_in_doubt,
    min(number) AS first,
    list(number) AS numbers,
    list(length) AS lengths
FROM main._document
WHERE number < $first AND source IS NOT NULL
    AND (provenance IS NOT NULL OR starts_with(id, $prefix || if("positional", source, '')))
GROUP BY ALL;
