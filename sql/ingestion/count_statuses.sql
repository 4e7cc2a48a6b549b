SELECT
    source,
    year,
    status,
    reported,
    sum(n)::BIGINT AS n
FROM applications
GROUP BY source, year, status, reported;
