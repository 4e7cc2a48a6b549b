-- As select_batch_rows.sql, for inputs with customer ids. A repeat customer's rows share one `cluster_area`:
-- the customer's first tract or ZIP code, or else a number above every area's.
WITH repeat_customers AS (
    SELECT
        segment_key,
        customer_key,
        coalesce(
            min(area_index) FILTER (WHERE if($uses_census, level IN ('block_group', 'tract', 'zip'), area_index != 0)),
            $first_customer_cluster + (hash(customer_key) >> 3)::BIGINT
        ) AS customer_area
    FROM keyed_rows($view_name, $statuses, ['status'])
    WHERE customer_key != 0
    GROUP BY segment_key, customer_key
    HAVING sum(n) > 1
),

clustered AS (
    SELECT
        keyed.*,
        coalesce(repeat_customers.customer_area, keyed.area_index) AS cluster_area,
        if(repeat_customers.customer_area IS NULL, 0, keyed.customer_key) AS repeat_customer
    FROM keyed_rows($view_name, $statuses, $value_columns) AS keyed
    LEFT JOIN repeat_customers USING (segment_key, customer_key)
)

SELECT COLUMNS($output_columns) FROM clustered;
