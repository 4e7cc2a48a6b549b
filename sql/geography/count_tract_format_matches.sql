-- One row per source, with its keys that have a bare tract, counted by which interpretation exists in some census.
-- A bare 100 is either the tract number 100.00, or the code 000100 without its leading zeros.
WITH interpretations AS (
    SELECT
        source,
        tract_key // 1000 AS tract,
        tract IN (SELECT area_ids.stated_id FROM area_ids) AS is_valid_number,
        tract - tract % 1000000 + tract % 1000000 // 100 IN (SELECT area_ids.stated_id FROM area_ids) AS is_valid_code
    FROM stated_keys
    WHERE tract_key // 100 % 10 = 1
)

SELECT
    source,
    count(*) FILTER (is_valid_number AND NOT is_valid_code) AS number_count,
    count(*) FILTER (is_valid_code AND NOT is_valid_number) AS code_count,
    count(*) FILTER (is_valid_code AND is_valid_number) AS ambiguous_count
FROM interpretations
GROUP BY source
ORDER BY source;
