-- Each area's group probabilities given geography alone, in any order. An area repeats for each form in the input.
SELECT
    area_index,
    cluster,
    level,
    area_county,
    p_white,
    p_black,
    p_hispanic,
    p_api,
    p_aian,
    p_multiracial
FROM matched_areas;
