-- One row per row of `matched_areas`, with P(area | group) and the national adult counts. A pseudocount of 0.5 is
-- added to each group, so that a zero in a small area makes no group impossible.
CREATE TABLE area_likelihoods AS
SELECT
    matched_areas.*,
    nation.white AS national_white,
    nation.black AS national_black,
    nation.hispanic AS national_hispanic,
    nation.api AS national_api,
    nation.aian AS national_aian,
    nation.multiracial AS national_multiracial,
    coalesce((matched_areas.p_white * matched_areas.population + 0.5) / nation.white, 1) AS white,
    coalesce((matched_areas.p_black * matched_areas.population + 0.5) / nation.black, 1) AS black,
    coalesce((matched_areas.p_hispanic * matched_areas.population + 0.5) / nation.hispanic, 1) AS hispanic,
    coalesce((matched_areas.p_api * matched_areas.population + 0.5) / nation.api, 1) AS api,
    coalesce((matched_areas.p_aian * matched_areas.population + 0.5) / nation.aian, 1) AS aian,
    coalesce((matched_areas.p_multiracial * matched_areas.population + 0.5) / nation.multiracial, 1) AS multiracial
FROM matched_areas
INNER JOIN national_adults AS nation
    ON
        nation.level = 'tract'
        AND nation.vintage = if(matched_areas.level = 'zip', 2020, matched_areas.national_vintage);
