-- One row per vintage and id that a loan file may use for a tract or county, with its census geoid.
CREATE TABLE area_ids AS
WITH census_ids AS (
    SELECT
        vintage,
        geoid AS stated_id,
        geoid,
        population
    FROM census_areas
    WHERE level IN ('tract', 'county')
),

-- Connecticut's planning regions (110 to 190) replaced its counties (001 to 015). A land tract kept its
-- last six digits, which are unique in the state. Water tracts (99xxxx) are not.
county_codes AS (
    SELECT unnest(range(1, 16, 2) || range(110, 191, 10)) AS code
),

connecticut_aliases AS (
    SELECT
        census_ids.vintage,
        (9000 + county_codes.code) * 1000000 + census_ids.geoid % 1000000 AS stated_id,
        census_ids.geoid,
        census_ids.population
    FROM census_ids
    INNER JOIN county_codes ON (county_codes.code < 100) != (census_ids.geoid // 1000000 % 1000 < 100)
    WHERE
        census_ids.vintage IN (2020, $supplied)
        AND census_ids.geoid // 1000000000 = 9
        AND census_ids.geoid % 1000000 < 990000
),

renumbered_ids AS (
    SELECT
        census_id,
        hmda_id
    FROM renumbered_tracts
    UNION
    SELECT
        census_id // 1000000 AS census_id,
        hmda_id // 1000000 AS hmda_id
    FROM renumbered_tracts
),

renumbered_aliases AS (
    SELECT
        census_ids.vintage,
        renumbered_ids.hmda_id AS stated_id,
        census_ids.geoid,
        census_ids.population
    FROM census_ids
    INNER JOIN renumbered_ids ON census_ids.geoid = renumbered_ids.census_id
    WHERE census_ids.vintage IN (2010, $supplied)
),

aliases AS (
    SELECT * FROM connecticut_aliases
    UNION ALL
    SELECT * FROM renumbered_aliases
)

SELECT * FROM census_ids
UNION ALL
SELECT
    aliases.vintage,
    aliases.stated_id,
    min(aliases.geoid) AS geoid,
    arg_min(aliases.population, aliases.geoid) AS population
FROM aliases
ANTI JOIN census_ids ON aliases.vintage = census_ids.vintage AND aliases.stated_id = census_ids.stated_id
GROUP BY aliases.vintage, aliases.stated_id;
