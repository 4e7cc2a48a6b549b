-- One row per originated loan, in the input's order, with its retained text and the `output_columns`.
SELECT
    source,
    input_row,
    reported,
    COLUMNS(LAMBDA name: list_contains($output_columns, name) OR starts_with(name, 'text_'))
FROM scored
WHERE status = $originated
ORDER BY source, input_row;
