-- One row per populated census area and vintage, with P(group | area).
-- The census's "other" is allocated to the five non-Hispanic groups in proportion, or equally if they are all
-- empty. Each share is one division of exact products, so a share of exactly 0.6 is not above a 0.6 threshold.
CREATE VIEW area_probabilities AS
WITH allocation_terms AS (
    SELECT
        *,
        white + black + api + aian + multiracial AS classified_count,
        (classified_count = 0)::INTEGER AS pseudocount,
        (classified_count + other)::DOUBLE AS non_hispanic,
        (classified_count + 5 * pseudocount)::DOUBLE * population AS divisor
    FROM census_areas
    WHERE population > 0
)

SELECT
    vintage,
    level,
    geoid,
    population,
    (white + pseudocount) * non_hispanic / divisor AS p_white,
    (black + pseudocount) * non_hispanic / divisor AS p_black,
    hispanic / population AS p_hispanic,
    (api + pseudocount) * non_hispanic / divisor AS p_api,
    (aian + pseudocount) * non_hispanic / divisor AS p_aian,
    (multiracial + pseudocount) * non_hispanic / divisor AS p_multiracial
FROM allocation_terms;
