-- One row per listed first name, with the male and female shares of the births registered under it.
CREATE TABLE name_sexes AS
SELECT DISTINCT ON (name_candidates.spelling)
    name_candidates.spelling,
    births.male / (births.male + births.female) AS p_male,
    births.female / (births.male + births.female) AS p_female
FROM name_candidates
INNER JOIN births ON name_candidates.name = births.name
ORDER BY name_candidates.preference;

-- One row per row of `applications`.
-- With a co-applicant, an application is male or female only if both persons are, and is joint otherwise.
-- If that name is not listed, the application has no probabilities: as one person's, it would create a false gap.
CREATE VIEW scored AS
WITH persons AS (
    SELECT
        unmatched_applications.*,
        applicant.p_male AS applicant_male,
        applicant.p_female AS applicant_female,
        coalesce(unmatched_applications.co_applicant_first_name, '') != '' AS is_pair,
        if(is_pair, co_applicant.p_male, 1) AS co_applicant_male,
        if(is_pair, co_applicant.p_female, 1) AS co_applicant_female
    FROM unmatched_applications
    LEFT JOIN name_sexes AS applicant ON unmatched_applications.first_name = applicant.spelling
    LEFT JOIN name_sexes AS co_applicant ON unmatched_applications.co_applicant_first_name = co_applicant.spelling
)

SELECT
    *,
    applicant_male * co_applicant_male AS p_male,
    applicant_female * co_applicant_female AS p_female,
    is_pair::INTEGER * (applicant_male * co_applicant_female + applicant_female * co_applicant_male) AS p_joint,
    if(p_male IS NULL, 'none', 'first_name')::NAMES_USED AS names_used,
    CASE
        WHEN applicant_male IS NULL THEN if(first_name != '', 'first name unlisted', 'first name missing')
        WHEN co_applicant_male IS NULL THEN 'co-applicant''s first name missing or unlisted'
    END AS name_fallback
FROM persons;
