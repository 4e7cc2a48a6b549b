-- One row: the number of applications matched to a ZIP code whose counts are from another census than their year's.
SELECT coalesce(sum(stated_keys.n), 0)::BIGINT AS row_count
FROM matched_areas
INNER JOIN stated_keys USING (source, year, tract_key, county_key)
WHERE matched_areas.level = 'zip' AND matched_areas.zip_vintage != matched_areas.vintage;
