SELECT
    source,
    if(year = 0, $default_year, year)::INTEGER AS year,
    sum(n)::BIGINT AS n,
    sum(n * list_contains($decided::TINYINT[], status)::INTEGER)::BIGINT AS decided
FROM applications
GROUP BY ALL
ORDER BY ALL;
