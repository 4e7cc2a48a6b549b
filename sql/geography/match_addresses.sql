-- One row per typed address, in input order: the area on which the ranges of its closest streets agree.
WITH numbers AS (
    SELECT
        *,
        get_number_prefix(house) AS number_prefix,
        get_number_value(house) AS house_number
    FROM typed_addresses
    WHERE failure IS NULL
),

-- A hyphen is read as the street's own ranges write it.
candidates AS MATERIALIZED (
    SELECT
        numbers.row_index,
        zip,
        streets.index_street AS street,
        streets.tier,
        unnest(CASE
            -- 3712 may be 37-12.
            WHEN streets.has_hyphenated_numbers AND numbers.number_prefix = ''
                THEN [('', house_number), ('-', house_number // 100 * 100000 + house_number % 100)]
            -- 120-122 is a span of numbers, and 120-4 has a unit. In 4-120 either part may be the unit.
            WHEN
                NOT streets.has_hyphenated_numbers AND numbers.number_prefix = '-'
                AND length(split_part(numbers.house, '-', 1)) >= length(split_part(numbers.house, '-', 2))
                THEN [('', house_number // 100000)]
            ELSE [(numbers.number_prefix, house_number)]
        END::STRUCT(prefix VARCHAR, number BIGINT)[]) AS house
    FROM numbers
    INNER JOIN street_candidates AS streets USING (zip, street, may_have_city)
),

closest_ranges AS (
    SELECT
        candidates.row_index,
        candidates.tier,
        ranges.block_group,
        ranges.vintage
    FROM candidates
    INNER JOIN address_ranges AS ranges USING (zip, street)
    WHERE
        candidates.house.prefix = ranges.number_prefix
        AND candidates.house.number BETWEEN ranges.low_number AND ranges.high_number
        AND coalesce(candidates.house.number % 2 = ranges.parity, TRUE)
    QUALIFY rank() OVER (PARTITION BY candidates.row_index ORDER BY candidates.tier ASC, ranges.vintage DESC) = 1
),

areas AS (
    SELECT
        row_index,
        min(tier) AS tier,
        min(vintage) AS vintage,
        if(min(block_group) // 10 = max(block_group) // 10, min(block_group) // 10, 0) AS tract,
        if(min(block_group) = max(block_group), min(block_group), 0) AS block_group
    FROM closest_ranges
    GROUP BY row_index
)

SELECT
    coalesce(areas.tract, 0) AS tract,
    coalesce(areas.block_group, 0) AS block_group,
    if(areas.tract > 0, areas.vintage, 0) AS vintage,
    typed_addresses.zip,
    CASE
        WHEN typed_addresses.failure IS NOT NULL THEN typed_addresses.failure
        WHEN areas.tract = 0 THEN 'ambiguous'
        WHEN areas.tier = 1 THEN 'exact'
        WHEN areas.tier < 4 THEN 'partial'
        WHEN areas.tier = 4 THEN 'corrected'
        WHEN row_index IN (SELECT candidates.row_index FROM candidates) THEN 'number_not_found'
        ELSE 'street_not_found'
    END AS match
FROM typed_addresses
LEFT JOIN areas USING (row_index)
ORDER BY row_index
