-- One row per census area and vintage. Counties that no table gives, Connecticut's planning regions and states are
-- summed from their tracts. A supplied table may cover part of a state, and so gives neither of the last two.
CREATE TABLE census_areas AS
WITH tracts AS (
    SELECT * FROM census_counts
    WHERE level = 'tract'
),

memberships AS (
    SELECT * REPLACE ('county' AS level, geoid // 1000000 AS geoid) FROM tracts
    UNION ALL
    SELECT * REPLACE ('state' AS level, geoid // 1000000000 AS geoid) FROM tracts
    WHERE vintage != $supplied
    UNION ALL
    SELECT tracts.* REPLACE ('county' AS level, regions.geoid // 1000000 AS geoid) FROM tracts
    INNER JOIN connecticut_tracts AS regions ON tracts.geoid % 1000000 = regions.geoid % 1000000
    WHERE tracts.vintage = 2020 AND tracts.geoid // 1000000 BETWEEN 9001 AND 9015
),

summed_areas AS (
    SELECT
        vintage,
        level,
        geoid,
        sum(white) AS white,
        sum(black) AS black,
        sum(hispanic) AS hispanic,
        sum(api) AS api,
        sum(aian) AS aian,
        sum(multiracial) AS multiracial,
        sum(other) AS other
    FROM memberships
    GROUP BY ALL
),

listed_counties AS (
    SELECT
        vintage,
        geoid
    FROM census_counts
    WHERE level = 'county'
),

areas AS (
    SELECT * FROM census_counts
    UNION ALL BY NAME
    SELECT summed_areas.* FROM summed_areas
    ANTI JOIN listed_counties
        ON summed_areas.vintage = listed_counties.vintage AND summed_areas.geoid = listed_counties.geoid
)

SELECT
    * REPLACE (level::GEOGRAPHY_LEVEL AS level),
    white + black + hispanic + api + aian + multiracial + other AS population
FROM areas;
