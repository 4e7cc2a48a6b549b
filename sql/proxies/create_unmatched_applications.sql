-- One row per row of `applications`, for a proxy that uses no census. `area_index` is the stated tract id, which
-- serves only as the cluster.
CREATE OR REPLACE VIEW unmatched_applications AS
SELECT
    *,
    NULL::SMALLINT AS vintage,
    'none'::GEOGRAPHY_LEVEL AS level,
    NULL::VARCHAR AS fallback,
    if(is_tract(tract_key // 1000), tract_key // 1000, 0) AS area_index
FROM applications;
