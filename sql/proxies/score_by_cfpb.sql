-- `cfpb_posteriors`: one row per geographic key and pair of surnames that has a result.
-- `scored`: one row per row of `applications`.
-- BISG as in CFPB's scripts: no smoothing, no county, no Puerto Rico, and no result without a listed surname.
-- The co-applicant's surname replaces an unlisted one, and the finest area with a posterior is used.
CREATE TABLE cfpb_posteriors AS
WITH inputs AS (
    SELECT DISTINCT
        matched_areas.*,
        applications.last_name,
        applications.co_applicant_last_name
    FROM applications
    INNER JOIN matched_areas USING (source, year, tract_key, county_key)
),

candidates AS (
    SELECT
        inputs.*,
        coalesce(applicant.spelling, co_applicant.spelling) AS spelling,
        if(applicant.spelling IS NULL, 'co_applicant', 'surname') AS names_used,
        unnest(['block_group', 'tract', 'zip']) AS area_level,
        unnest([inputs.block_group_area, inputs.tract_area, inputs.zip_area]) AS area_geoid
    FROM inputs
    LEFT JOIN name_shares AS applicant ON inputs.last_name = applicant.spelling
    LEFT JOIN name_shares AS co_applicant ON inputs.co_applicant_last_name = co_applicant.spelling
    WHERE inputs.county // 1000 != 72 AND inputs.zip NOT BETWEEN 600 AND 999
),

weighted AS (
    SELECT
        candidates.*,
        surnames.white * areas.p_white / nation.white AS w_white,
        surnames.black * areas.p_black / nation.black AS w_black,
        surnames.hispanic * areas.p_hispanic / nation.hispanic AS w_hispanic,
        surnames.api * areas.p_api / nation.api AS w_api,
        surnames.aian * areas.p_aian / nation.aian AS w_aian,
        surnames.multiracial * areas.p_multiracial / nation.multiracial AS w_multiracial,
        w_white + w_black + w_hispanic + w_api + w_aian + w_multiracial AS total
    FROM candidates
    INNER JOIN name_shares AS surnames ON candidates.spelling = surnames.spelling
    INNER JOIN area_probabilities AS areas
        ON
            candidates.area_level = areas.level
            AND candidates.area_geoid = areas.geoid
            AND candidates.vintage = areas.vintage
    INNER JOIN national_adults AS nation
        ON
            candidates.national_vintage = nation.vintage
            -- The bundled national totals by ZIP code are for 2020 only.
            AND nation.level = if(
                candidates.area_level = 'zip' AND candidates.national_vintage != 2020, 'tract', candidates.area_level
            )
)

SELECT DISTINCT ON (source, year, tract_key, county_key, last_name, co_applicant_last_name)
    source,
    year,
    tract_key,
    county_key,
    last_name,
    co_applicant_last_name,
    area_level::GEOGRAPHY_LEVEL AS level,
    names_used::NAMES_USED AS names_used,
    w_white / total AS p_white,
    w_black / total AS p_black,
    w_hispanic / total AS p_hispanic,
    w_api / total AS p_api,
    w_aian / total AS p_aian,
    w_multiracial / total AS p_multiracial
FROM weighted
WHERE total != 0
ORDER BY area_level::GEOGRAPHY_LEVEL;

CREATE VIEW scored AS
SELECT
    applications.*,
    matched_areas.vintage,
    coalesce(posteriors.level, 'none'::GEOGRAPHY_LEVEL) AS level,
    matched_areas.fallback,
    matched_areas.area_index,
    coalesce(posteriors.names_used, 'none'::NAMES_USED) AS names_used,
    if(posteriors.level IS NULL, 'no result by CFPB''s method', NULL) AS name_fallback,
    posteriors.p_white,
    posteriors.p_black,
    posteriors.p_hispanic,
    posteriors.p_api,
    posteriors.p_aian,
    posteriors.p_multiracial
FROM applications
INNER JOIN matched_areas USING (source, year, tract_key, county_key)
LEFT JOIN cfpb_posteriors AS posteriors
    USING (source, year, tract_key, county_key, last_name, co_applicant_last_name);
