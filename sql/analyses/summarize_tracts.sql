-- One row per populated tract of the counties that have applications, in the vintage that most of them use.
-- Tracts with fewer than $min_applications are pooled by county and by whether they are majority-minority.
-- A tract with no applications has a null rate, since its pool's rate would imply that the lender serves it.
WITH tract_decisions AS (
    SELECT
        vintage,
        tract_area AS geoid,
        sum(decided_count)::BIGINT AS applications,
        sum(approved_count)::BIGINT AS approvals
    FROM matched_areas
    WHERE tract_area IS NOT NULL AND decided_count > 0
    GROUP BY ALL
),

modal_vintage AS (
    SELECT vintage FROM tract_decisions
    GROUP BY vintage
    ORDER BY sum(applications) DESC, vintage DESC
    LIMIT 1
),

modal_decisions AS (
    SELECT tract_decisions.* FROM tract_decisions
    INNER JOIN modal_vintage ON tract_decisions.vintage = modal_vintage.vintage
),

counties AS (
    SELECT DISTINCT
        vintage,
        geoid // 1000000 AS county
    FROM modal_decisions
),

tracts AS (
    SELECT
        areas.geoid,
        1 - areas.p_white AS minority_share,
        coalesce(modal_decisions.applications, 0) AS tract_applications,
        coalesce(modal_decisions.approvals, 0) AS tract_approvals,
        tract_applications > 0 AND tract_applications < $min_applications AS is_pooled,
        if(is_pooled, -(areas.geoid // 1000000 * 2 + (minority_share > 0.5)::INTEGER), areas.geoid) AS pool
    FROM area_probabilities AS areas
    INNER JOIN counties ON areas.vintage = counties.vintage AND areas.geoid // 1000000 = counties.county
    LEFT JOIN modal_decisions ON areas.geoid = modal_decisions.geoid
    WHERE areas.level = 'tract'
),

pools AS (
    SELECT
        pool,
        sum(tract_applications)::DOUBLE AS applications,
        sum(tract_approvals) / applications AS rate
    FROM tracts
    GROUP BY pool
    HAVING applications >= $min_applications
)

SELECT
    substr((100000000000 + tracts.geoid)::VARCHAR, 2) AS census_tract,  -- lpad is slow
    tracts.minority_share,
    tracts.is_pooled,
    if(tracts.tract_applications = 0, 0, pools.applications) AS applications,
    pools.rate,
    if(tracts.is_pooled AND pools.pool IS NULL, $suppression_code, NULL) AS note_code,
    NULL::VARCHAR AS note  -- rendered from note_code later
FROM tracts
LEFT JOIN pools ON tracts.pool = pools.pool
ORDER BY tracts.geoid;
