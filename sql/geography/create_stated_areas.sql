-- One row per row of `stated_keys`, with the keys decoded into county, ZIP code, tract and block group.
-- In the sources `code_sources`, a bare 100 is the tract code 000100.
CREATE TABLE stated_areas AS
SELECT
    *,
    county_key // 100000 AS county,
    county_key % 100000 AS zip,
    tract_key // 1000 AS tract,
    if(tract_key // 100 % 10 > 1, 1980 + tract_key // 100 % 10 * 10, NULL)::SMALLINT AS geocoded_vintage,
    if(tract_key // 10 % 10 = 1, tract_key % 10, NULL) AS block_group,
    if(
        tract_key // 100 % 10 = 1 AND list_contains($code_sources::INTEGER[], source),
        tract - tract % 1000000 + tract % 1000000 // 100,
        tract
    ) AS tract_id
FROM stated_keys;
