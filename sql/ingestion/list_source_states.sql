SELECT
    source,
    year,
    list(DISTINCT county_key // 100000000) AS states
FROM applications
WHERE county_key >= 100000000
GROUP BY source, year;
