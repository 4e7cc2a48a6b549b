-- One row per application in `scored` or `segmented` that has one of the `statuses`, with its sort keys.
-- `digest` hashes the `value_columns`, so an order by it depends on the rows' values alone.
-- The SQL linter reads the parameters as data types.
-- noqa: disable=CP05
CREATE OR REPLACE MACRO keyed_rows(view_name, statuses, value_columns) AS TABLE (
    WITH filtered AS (
        SELECT
            *,
            names_used = 'none' AS is_unnamed,
            0::INTEGER AS default_segment_number,
            0::INTEGER AS default_customer
        FROM query_table(view_name)
        WHERE list_contains(statuses::TINYINT[], status)
    ),

    keyed AS (
        SELECT
            *,
            coalesce(*COLUMNS('^(default_)?segment_number$')) AS segment_key,
            coalesce(*COLUMNS('^(default_)?customer$')) AS customer_key
        FROM filtered
    )

    SELECT
        *,
        hash(*COLUMNS(value_columns)) AS digest
    FROM keyed
);
