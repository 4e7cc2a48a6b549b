-- One row per row of `applications`, with P(group | area). Every proxy creates a view with this name and these columns.
CREATE VIEW scored AS
SELECT
    applications.*,
    matched_areas.vintage,
    matched_areas.level,
    matched_areas.fallback,
    matched_areas.area_index,
    'none'::NAMES_USED AS names_used,
    NULL::VARCHAR AS name_fallback,
    matched_areas.p_white,
    matched_areas.p_black,
    matched_areas.p_hispanic,
    matched_areas.p_api,
    matched_areas.p_aian,
    matched_areas.p_multiracial
FROM applications
INNER JOIN matched_areas USING (source, year, tract_key, county_key);
