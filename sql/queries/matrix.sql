-- Scores a block of a matrix's cells by one measure, and keeps their order.

WITH cells AS (FROM {cells})
SELECT {measure} FROM _scored(cells);
