-- One row per value of `applications.segment`, which is the index of a raw label. Labels that differ only in case
-- share a number, and the most frequent is the segment's label.
CREATE TABLE segments AS
WITH sizes AS (
    SELECT
        segment,
        sum(n)::BIGINT AS n
    FROM applications
    WHERE list_contains($statuses::TINYINT[], status)
    GROUP BY segment
),

-- In a backfill, each file has its own index for a raw label.
labeled AS (
    SELECT
        sizes.segment,
        sizes.n,
        raw_labels.raw_label,
        sum(sizes.n) OVER (PARTITION BY raw_labels.raw_label) AS label_frequency
    FROM sizes
    INNER JOIN raw_labels ON sizes.segment = raw_labels.segment
)

SELECT
    segment,
    n,
    (dense_rank() OVER (ORDER BY lower(raw_label)) - 1)::INTEGER AS segment_number,
    first(raw_label) OVER (PARTITION BY lower(raw_label) ORDER BY label_frequency DESC, raw_label ASC) AS label
FROM labeled;
