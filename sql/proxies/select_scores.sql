-- One row per input row in a range of positions, in the input's order.
-- The geocoding columns exist only if an address index was used.
WITH reordered AS (
    SELECT
        name_fallback,
        * EXCLUDE (name_fallback)
    FROM scored
    WHERE position >= $start_position AND position < $end_position
)

SELECT
    COLUMNS(LAMBDA name: list_contains($probability_columns, name)),
    level::VARCHAR AS place_level,
    fallback AS place_fallback,
    if(level = 'none', NULL, nullif(vintage, $supplied))::SMALLINT AS census_vintage,
    names_used::VARCHAR AS names_used,
    COLUMNS('^name_fallback$|^geocoded_tract$|^geocode_match$')
FROM reordered
ORDER BY position;
