-- The `output_columns` of each row of `keyed_rows`, in any order.
SELECT COLUMNS($output_columns) FROM keyed_rows($view_name, $statuses, $value_columns);
