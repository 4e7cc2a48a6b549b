-- One row per typed street and street of its ZIP code that it may denote. A lower tier is a closer match:
-- 1 the same components; 2 the typed street lacks some; 3 the published one lacks the suffix, or a direction
-- that may belong to the city; 4 one edit apart.
CREATE OR REPLACE TABLE street_candidates AS
WITH distinct_streets AS (
    SELECT DISTINCT
        zip,
        street,
        may_have_city
    FROM typed_addresses
    WHERE failure IS NULL
),

components AS (
    SELECT *
    FROM distinct_streets
    INNER JOIN standard_streets USING (street, may_have_city)
),

typed AS MATERIALIZED (
    SELECT
        *,
        name || suffix AS search_key,
        2 AS same_name_tier
    FROM components
    UNION ALL
    -- With no comma, West may end the street or start the city, as in Oak St West Springfield.
    SELECT
        * REPLACE ('' AS postdirection),
        name || suffix AS search_key,
        3 AS same_name_tier
    FROM components
    WHERE may_have_city AND postdirection != '' AND regexp_matches(street, ' (NORTH|SOUTH|EAST|WEST) [A-Z]{3}')
),

known AS NOT MATERIALIZED (
    SELECT
        zip AS known_zip,
        street AS index_street,
        search_key AS known_key,
        name AS known_name,
        suffix AS known_suffix,
        predirection AS known_predirection,
        postdirection AS known_postdirection,
        county_name AS known_county_name,
        identifiers AS known_identifiers,
        has_hyphenated_numbers
    FROM index_streets
),

-- Only a name that the ZIP code lacks is corrected.
unknown_names AS (
    SELECT
        *,
        unnest(flatten(list_transform(
            [-1, 0, 1], LAMBDA change: list_blocking_keys(search_key, length(search_key) + change)
        ))) AS blocking_key
    FROM typed
    ANTI JOIN index_streets AS same_key USING (zip, search_key)
    ANTI JOIN index_streets AS same_name USING (zip, name)
    WHERE length(name) >= 4 AND same_name_tier = 2
),

known_names AS (
    SELECT
        *,
        unnest(list_blocking_keys(known_key, length(known_key))) AS known_blocking_key
    FROM known
    -- In a shorter name, one edit too often gives another name.
    WHERE strlen(known_name) >= 5
),

pairs AS (
    SELECT
        *,
        same_name_tier AS name_tier
    FROM typed
    INNER JOIN known ON zip = known_zip AND search_key = known_key
    UNION ALL BY NAME
    SELECT
        *,
        3 AS name_tier
    FROM typed
    INNER JOIN known ON zip = known_zip AND name = known_key
    -- A street with another suffix is another street.
    WHERE suffix != '' AND known_suffix = ''
    UNION ALL BY NAME
    SELECT
        *,
        4 AS name_tier
    FROM unknown_names
    INNER JOIN known_names ON zip = known_zip AND identifiers = known_identifiers AND blocking_key = known_blocking_key
    WHERE (suffix IN ('', known_suffix) OR known_key = known_name) AND damerau_levenshtein(search_key, known_key) = 1
),

tiers AS MATERIALIZED (
    SELECT
        zip,
        street,
        may_have_city,
        index_street,
        has_hyphenated_numbers,
        if(
            name_tier = 2
            AND search_key = known_name || known_suffix
            AND predirection = known_predirection
            AND postdirection = known_postdirection,
            1, name_tier
        ) AS tier
    FROM pairs
    WHERE
        -- The street has each typed direction, on either side of its name.
        predirection IN ('', known_predirection, known_postdirection)
        AND postdirection IN ('', known_predirection, known_postdirection)
        AND CASE
            WHEN '' IN (county_name, known_county_name) THEN TRUE
            ELSE damerau_levenshtein(county_name, known_county_name) <= 1
        END
)

SELECT * FROM tiers
-- Tier 3 applies only if no street is closer.
WHERE tier != 3 OR NOT EXISTS (
    SELECT 1 FROM tiers AS closer
    WHERE
        closer.tier < 3
        AND closer.zip = tiers.zip AND closer.street = tiers.street AND closer.may_have_city = tiers.may_have_city
)
