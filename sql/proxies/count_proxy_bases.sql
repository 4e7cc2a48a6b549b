-- One row per geography level and names used, with its number of applications that have one of the `statuses`.
SELECT
    level,
    names_used,
    sum(n)::BIGINT AS application_count
FROM scored
WHERE list_contains($statuses::TINYINT[], status)
GROUP BY level, names_used;
