-- One row per row of `selected_rows`, in order of `entry_index`, with its retained text and the `output_columns`.
SELECT
    source,
    input_row,
    status,
    reported,
    applicant_group,
    COLUMNS(LAMBDA name: list_contains($output_columns, name) OR starts_with(name, 'text_') OR name = 'segment')
FROM scored
INNER JOIN selected_rows USING (source, input_row)
ORDER BY entry_index;
