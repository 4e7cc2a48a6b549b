-- One row: whether any application has a block group or a ZIP code, and the FIPS codes of the states.
SELECT
    max(tract_key % 100) > 0 AS block_group,
    max(county_key % 100000) > 0 AS zip,
    list(DISTINCT county_key // 100000000) || list(DISTINCT tract_key // 1000000000000) AS states
FROM stated_keys;
