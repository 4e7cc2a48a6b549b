-- One row: whether any decided application has a reported group, and whether any has a geographic code.
SELECT
    coalesce(max(reported) >= 0, FALSE) AS has_reported_group,
    coalesce(max(tract_key) > 0 OR max(county_key) > 0, FALSE) AS has_geography
FROM applications
WHERE list_contains($decided::TINYINT[], status);
