-- `scored`: one row per row of `applications`.
-- BISG and BIFSG: P(group | surname) x P(first name | group) x P(area | group), normalized to sum to 1.
-- An unknown factor is omitted. With no listed name, the result is P(group | area).

-- One row per listed first name, with P(first name | group). A pseudocount of 0.5, divided among the groups,
-- keeps a zero from making a group impossible.
CREATE TABLE first_name_likelihoods AS
SELECT
    names.spelling,
    (names.white * names.count + 0.5 * totals.white / totals.count) / totals.white AS white,
    (names.black * names.count + 0.5 * totals.black / totals.count) / totals.black AS black,
    (names.hispanic * names.count + 0.5 * totals.hispanic / totals.count) / totals.hispanic AS hispanic,
    (names.api * names.count + 0.5 * totals.api / totals.count) / totals.api AS api,
    (names.aian * names.count + 0.5 * totals.aian / totals.count) / totals.aian AS aian,
    (names.multiracial * names.count + 0.5 * totals.multiracial / totals.count) / totals.multiracial AS multiracial
FROM name_shares AS names
INNER JOIN name_list_totals AS totals ON names.list = totals.list
WHERE names.kind = 'first_name';

CREATE VIEW scored AS
WITH weighted AS (
    SELECT
        applications.*,
        area_likelihoods.* EXCLUDE (source, year, tract_key, county_key),
        surnames.spelling IS NOT NULL AS has_surname,
        first_names.spelling IS NOT NULL AS has_first_name,
        coalesce(surnames.white, area_likelihoods.national_white) * coalesce(first_names.white, 1)
        * area_likelihoods.white AS w_white,
        coalesce(surnames.black, area_likelihoods.national_black) * coalesce(first_names.black, 1)
        * area_likelihoods.black AS w_black,
        coalesce(surnames.hispanic, area_likelihoods.national_hispanic) * coalesce(first_names.hispanic, 1)
        * area_likelihoods.hispanic AS w_hispanic,
        coalesce(surnames.api, area_likelihoods.national_api) * coalesce(first_names.api, 1)
        * area_likelihoods.api AS w_api,
        coalesce(surnames.aian, area_likelihoods.national_aian) * coalesce(first_names.aian, 1)
        * area_likelihoods.aian AS w_aian,
        coalesce(surnames.multiracial, area_likelihoods.national_multiracial) * coalesce(first_names.multiracial, 1)
        * area_likelihoods.multiracial AS w_multiracial,
        has_surname OR has_first_name AS has_name,
        if(has_name, w_white + w_black + w_hispanic + w_api + w_aian + w_multiracial, NULL) AS total
    FROM applications
    INNER JOIN area_likelihoods USING (source, year, tract_key, county_key)
    LEFT JOIN name_shares AS surnames ON surnames.kind = 'last_name' AND applications.last_name = surnames.spelling
    LEFT JOIN first_name_likelihoods AS first_names ON applications.first_name = first_names.spelling
)

SELECT
    * EXCLUDE (p_white, p_black, p_hispanic, p_api, p_aian, p_multiracial),
    CASE
        WHEN has_surname AND has_first_name THEN 'both'::NAMES_USED
        WHEN has_surname THEN 'surname'::NAMES_USED
        WHEN has_first_name THEN 'first_name'::NAMES_USED
        ELSE 'none'::NAMES_USED
    END AS names_used,
    CASE
        WHEN NOT has_surname AND NOT has_first_name AND first_name != '' THEN 'no name listed'
        WHEN NOT has_surname THEN if(last_name != '', 'surname unlisted', 'surname missing')
        WHEN NOT has_first_name AND first_name != '' THEN 'first name unlisted'
    END AS name_fallback,
    coalesce(w_white / total, p_white) AS p_white,
    coalesce(w_black / total, p_black) AS p_black,
    coalesce(w_hispanic / total, p_hispanic) AS p_hispanic,
    coalesce(w_api / total, p_api) AS p_api,
    coalesce(w_aian / total, p_aian) AS p_aian,
    coalesce(w_multiracial / total, p_multiracial) AS p_multiracial
FROM weighted;
