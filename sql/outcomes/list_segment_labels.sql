SELECT
    label,
    sum(n)::BIGINT AS n
FROM segments
GROUP BY segment_number, label
ORDER BY segment_number;
