-- One row per row of `applications`. It replaces the view of score_by_names.sql under --co-applicants either.
-- An application is in the applicant's minority group,
-- or else in the co-applicant's, so probability moves only from White to the other groups.
-- With different surnames the two persons are taken as independent. A shared surname is one piece of evidence and
-- not two, so they are then taken to be in the same group as often as the probabilities allow (the maximal coupling).
ALTER VIEW scored RENAME TO applicant_scored;

CREATE VIEW scored AS
WITH pairs AS (
    SELECT
        *,
        coalesce(nullif(co_applicant_last_name, ''), last_name) AS co_surname,
        upper(co_surname) = upper(last_name) AND last_name != '' AS is_surname_shared
    FROM applicant_scored
),

weighted AS (
    SELECT
        pairs.*,
        coalesce(surnames.white, pairs.national_white) * coalesce(first_names.white, 1)
        * pairs.white AS co_white,
        coalesce(surnames.black, pairs.national_black) * coalesce(first_names.black, 1)
        * pairs.black AS co_black,
        coalesce(surnames.hispanic, pairs.national_hispanic) * coalesce(first_names.hispanic, 1)
        * pairs.hispanic AS co_hispanic,
        coalesce(surnames.api, pairs.national_api) * coalesce(first_names.api, 1)
        * pairs.api AS co_api,
        coalesce(surnames.aian, pairs.national_aian) * coalesce(first_names.aian, 1)
        * pairs.aian AS co_aian,
        coalesce(surnames.multiracial, pairs.national_multiracial) * coalesce(first_names.multiracial, 1)
        * pairs.multiracial AS co_multiracial,
        (pairs.co_applicant_last_name != '' AND surnames.spelling IS NOT NULL)
        OR first_names.spelling IS NOT NULL AS has_co_name,
        if(has_co_name, co_white + co_black + co_hispanic + co_api + co_aian + co_multiracial, NULL) AS co_total
    FROM pairs
    LEFT JOIN name_shares AS surnames ON surnames.kind = 'last_name' AND pairs.co_surname = surnames.spelling
    LEFT JOIN first_name_likelihoods AS first_names ON pairs.co_applicant_first_name = first_names.spelling
),

-- `transfer` is the probability that the applicant is White and the co-applicant is not. It is divided by `gain_*`.
coupled AS (
    SELECT
        *,
        greatest(co_black / co_total - is_surname_shared::INTEGER * p_black, 0) AS gain_black,
        greatest(co_hispanic / co_total - is_surname_shared::INTEGER * p_hispanic, 0) AS gain_hispanic,
        greatest(co_api / co_total - is_surname_shared::INTEGER * p_api, 0) AS gain_api,
        greatest(co_aian / co_total - is_surname_shared::INTEGER * p_aian, 0) AS gain_aian,
        greatest(co_multiracial / co_total - is_surname_shared::INTEGER * p_multiracial, 0) AS gain_multiracial,
        gain_black + gain_hispanic + gain_api + gain_aian + gain_multiracial AS gain_total,
        CASE
            WHEN gain_total = 0 THEN 0
            WHEN is_surname_shared THEN greatest(p_white - co_white / co_total, 0)
            ELSE p_white * (1 - co_white / co_total)
        END AS transfer,
        if(gain_total = 0, 0, transfer / gain_total) AS gain_scale
    FROM weighted
)

-- An applicant with no listed name and no area has no probabilities, so the co-applicant's are used.
SELECT
    * EXCLUDE (names_used, p_white, p_black, p_hispanic, p_api, p_aian, p_multiracial),
    if(names_used = 'none' AND co_total IS NOT NULL, 'co_applicant'::NAMES_USED, names_used) AS names_used,
    coalesce(p_white - transfer, co_white / co_total) AS p_white,
    coalesce(p_black + gain_scale * gain_black, co_black / co_total) AS p_black,
    coalesce(p_hispanic + gain_scale * gain_hispanic, co_hispanic / co_total) AS p_hispanic,
    coalesce(p_api + gain_scale * gain_api, co_api / co_total) AS p_api,
    coalesce(p_aian + gain_scale * gain_aian, co_aian / co_total) AS p_aian,
    coalesce(p_multiracial + gain_scale * gain_multiracial, co_multiracial / co_total) AS p_multiracial
FROM coupled;
