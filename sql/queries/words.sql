-- Sorts a frequency list, which coocdb/queries/words.py has counted.

SELECT * FROM /*{rows}*/ _words_1
ORDER BY CASE /*$order*/ 'frequency' WHEN 'frequency' THEN frequency END DESC, word
LIMIT /*$limit*/ 20;
