-- One row per application, in any order, with its `segment`, if there is one, and the `output_columns`.
SELECT
    source,
    input_row,
    status,
    reported,
    COLUMNS(LAMBDA name: list_contains($output_columns, name) OR name = 'segment')
FROM scored
WHERE status != $purchased;
