-- One row per row of `stated_keys`, with the finest populated census area that contains it, and P(group | area).
-- `area_index` numbers the distinct census areas from 0.
CREATE TABLE matched_areas AS
WITH populated_areas AS (
    SELECT * FROM census_areas
    WHERE population > 0
),

county_ids AS (
    SELECT * FROM area_ids
    WHERE stated_id < 100000 AND population > 0
),

-- A geocoded tract belongs to the census of the address index, whatever its year. A supplied table serves every row.
dated_areas AS (
    SELECT
        stated_areas.*,
        if(vintages.vintage = $supplied, NULL, stated_areas.geocoded_vintage) AS own_vintage,
        coalesce(own_vintage, vintages.vintage) AS vintage,
        coalesce(own_vintage, vintages.national_vintage) AS national_vintage
    FROM stated_areas
    INNER JOIN vintages ON stated_areas.source = vintages.source AND stated_areas.year = vintages.year
),

candidates AS (
    SELECT
        dated_areas.*,
        block_groups.geoid AS block_group_area,
        tracts.geoid AS known_tract,
        if(tracts.population > 0, tracts.geoid, NULL) AS tract_area,
        zips.geoid AS zip_area,
        coalesce(tract_counties.geoid, counties.geoid) AS county_area,
        states.geoid AS state_area
    FROM dated_areas
    LEFT JOIN area_ids AS tracts
        ON dated_areas.vintage = tracts.vintage AND dated_areas.tract_id = tracts.stated_id
    LEFT JOIN populated_areas AS block_groups
        ON
            block_groups.level = 'block_group'
            AND dated_areas.vintage = block_groups.vintage
            AND tracts.geoid * 10 + dated_areas.block_group = block_groups.geoid
    LEFT JOIN populated_areas AS zips ON zips.level = 'zip' AND dated_areas.zip = zips.geoid
    LEFT JOIN county_ids AS tract_counties
        ON dated_areas.vintage = tract_counties.vintage AND dated_areas.tract_id // 1000000 = tract_counties.stated_id
    LEFT JOIN county_ids AS counties
        ON dated_areas.vintage = counties.vintage AND dated_areas.county = counties.stated_id
    LEFT JOIN populated_areas AS states
        ON states.level = 'state' AND dated_areas.vintage = states.vintage AND dated_areas.county = states.geoid * 1000
),

finest_areas AS (
    SELECT
        *,
        coalesce(block_group_area, tract_area, zip_area, county_area, state_area) AS area,
        CASE
            WHEN block_group_area IS NOT NULL THEN 'block_group'::GEOGRAPHY_LEVEL
            WHEN tract_area IS NOT NULL THEN 'tract'::GEOGRAPHY_LEVEL
            WHEN zip_area IS NOT NULL THEN 'zip'::GEOGRAPHY_LEVEL
            WHEN county_area IS NOT NULL THEN 'county'::GEOGRAPHY_LEVEL
            WHEN state_area IS NOT NULL THEN 'state'::GEOGRAPHY_LEVEL
            ELSE 'none'::GEOGRAPHY_LEVEL
        END AS level,
        CASE
            WHEN block_group_area IS NOT NULL THEN NULL
            WHEN tract_area IS NOT NULL THEN if(block_group IS NOT NULL, 'block group unknown or unpopulated', NULL)
            WHEN known_tract IS NOT NULL THEN 'tract unpopulated'
            WHEN tract_id > 0 THEN 'tract unknown'
            WHEN zip > 0 AND zip_area IS NULL THEN 'ZIP code unknown or unpopulated'
            WHEN zip_area IS NULL THEN 'tract missing'
        END AS fallback
    FROM candidates
),

indexed_areas AS (
    SELECT
        *,
        -- There is one table of ZIP codes for all years.
        $vintage_of_zips::SMALLINT AS zip_vintage,
        if(level = 'zip', zip_vintage, vintage) AS area_vintage,
        -- Outcomes are correlated within a tract, so the tract is the unit of the sampling variance.
        coalesce((coalesce(tract_area, area) * 10 + (level = 'zip')::INTEGER) * 10000 + vintage, 0) AS cluster,
        -- A cluster has one area besides its block groups. One sort key takes half the time of two.
        (dense_rank() OVER (ORDER BY cluster * 11 + coalesce(block_group_area % 10 + 1, 0)) - 1)::INTEGER AS area_index
    FROM finest_areas
)

SELECT
    indexed_areas.source,
    indexed_areas.year,
    indexed_areas.tract_key,
    indexed_areas.county_key,
    indexed_areas.decided_count,
    indexed_areas.approved_count,
    indexed_areas.county,
    indexed_areas.zip,
    indexed_areas.vintage,
    indexed_areas.zip_vintage,
    indexed_areas.national_vintage,
    indexed_areas.block_group_area,
    indexed_areas.tract_area,
    indexed_areas.zip_area,
    indexed_areas.level,
    indexed_areas.fallback,
    indexed_areas.area,
    indexed_areas.cluster,
    indexed_areas.area_index,
    (CASE indexed_areas.level
        WHEN 'county' THEN indexed_areas.area
        WHEN 'tract' THEN indexed_areas.area // 1000000
        WHEN 'block_group' THEN indexed_areas.area // 10000000
        ELSE 0
    END)::INTEGER AS area_county,
    area_probabilities.* EXCLUDE (vintage, level, geoid)
FROM indexed_areas
LEFT JOIN area_probabilities
    ON
        indexed_areas.level = area_probabilities.level
        AND indexed_areas.area = area_probabilities.geoid
        AND indexed_areas.area_vintage = area_probabilities.vintage;
