-- One row per kind of name and input spelling that is on a list, with P(group | name).
CREATE TABLE name_shares AS
WITH matches AS (
    SELECT
        name_candidates.spelling,
        name_lists.*,
        name_candidates.preference * 100 + name_lists.list AS match_rank
    FROM name_candidates
    INNER JOIN name_lists ON name_candidates.kind = name_lists.kind AND name_candidates.name = name_lists.name
),

-- A spelling's ranks are distinct. An aggregate and a join take half the time of a window function.
best_ranks AS (
    SELECT
        kind,
        spelling,
        min(match_rank) AS match_rank
    FROM matches
    GROUP BY kind, spelling
),

best_matches AS (
    SELECT matches.* FROM matches
    SEMI JOIN best_ranks USING (kind, spelling, match_rank)
),

-- The remainder of 100% is divided equally among the percentages that the Census suppressed.
remainders AS (
    SELECT
        *,
        [pct_white, pct_black, pct_hispanic, pct_api, pct_aian, pct_multiracial] AS percentages,
        (100 - list_sum(percentages)) / greatest(6 - list_count(percentages), 1) AS remainder,
        if($clamp, greatest(remainder, 0), remainder) AS suppressed
    FROM best_matches
)

SELECT
    kind,
    spelling,
    list,
    count,
    coalesce(pct_white, suppressed) / 100 AS white,
    coalesce(pct_black, suppressed) / 100 AS black,
    coalesce(pct_hispanic, suppressed) / 100 AS hispanic,
    coalesce(pct_api, suppressed) / 100 AS api,
    coalesce(pct_aian, suppressed) / 100 AS aian,
    coalesce(pct_multiracial, suppressed) / 100 AS multiracial
FROM remainders;
