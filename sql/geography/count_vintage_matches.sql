-- One row per source, year, state and set of vintages that contain the tract, with its number of applications.
-- A geocoded tract has its own vintage, so it is no evidence of the source's and counts as no tract.
WITH id_vintages AS (
    SELECT
        stated_id,
        list_sort(list(vintage)) AS vintages
    FROM area_ids
    GROUP BY stated_id
)

SELECT
    stated_areas.source,
    stated_areas.year,
    stated_areas.county // 1000 AS state,
    stated_areas.tract_id > 0 AND stated_areas.geocoded_vintage IS NULL AS has_tract,
    stated_areas.tract_id // 1000000 IN (
        SELECT area_ids.stated_id FROM area_ids
        WHERE area_ids.vintage = $supplied AND area_ids.stated_id < 100000
    ) AS is_county_supplied,
    id_vintages.stated_id IS NULL AND is_tract(stated_areas.tract_id) AND has_tract AS is_unknown,
    if(has_tract, coalesce(id_vintages.vintages, []), []) AS vintages,
    stated_areas.geocoded_vintage,
    sum(stated_areas.n)::BIGINT AS application_count
FROM stated_areas
LEFT JOIN id_vintages ON stated_areas.tract_id = id_vintages.stated_id
GROUP BY ALL
ORDER BY ALL;
