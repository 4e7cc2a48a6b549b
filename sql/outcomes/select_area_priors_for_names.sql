-- As select_area_probabilities.sql, unnormalized: the mean of the BISG probabilities over each area's residents.
-- BISG combines a surname's shares, which count all ages, with the area's adults, so this mean differs slightly
-- from the area's shares. With no area, it is the surname list's shares.
SELECT
    area_likelihoods.area_index,
    area_likelihoods.cluster,
    area_likelihoods.level,
    area_likelihoods.area_county,
    area_likelihoods.white * surnames.white AS p_white,
    area_likelihoods.black * surnames.black AS p_black,
    area_likelihoods.hispanic * surnames.hispanic AS p_hispanic,
    area_likelihoods.api * surnames.api AS p_api,
    area_likelihoods.aian * surnames.aian AS p_aian,
    area_likelihoods.multiracial * surnames.multiracial AS p_multiracial
FROM area_likelihoods
INNER JOIN name_list_totals AS surnames ON surnames.list = 0;
