-- One row per source, year and pair of geographic keys as the source states them, with application counts.
CREATE TABLE stated_keys AS
SELECT
    source,
    year,
    tract_key,
    county_key,
    sum(n)::BIGINT AS n,
    sum(n * list_contains($decided::TINYINT[], status)::INTEGER)::BIGINT AS decided_count,
    sum(n * list_contains($approved::TINYINT[], status)::INTEGER)::BIGINT AS approved_count
FROM applications
GROUP BY source, year, tract_key, county_key;
