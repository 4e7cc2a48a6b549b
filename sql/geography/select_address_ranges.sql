-- One row per side of a street segment, with the block group of the face on that side.
WITH sides AS (
    SELECT
        fullname,
        tfidl AS tfid,
        upper(lfromhn::VARCHAR) AS from_house,
        upper(ltohn::VARCHAR) AS to_house,
        parityl::VARCHAR AS parity_code,
        zipl::VARCHAR AS zip_text
    FROM address_features
    UNION ALL
    SELECT
        fullname,
        tfidr AS tfid,
        upper(rfromhn::VARCHAR) AS from_house,
        upper(rtohn::VARCHAR) AS to_house,
        parityr::VARCHAR AS parity_code,
        zipr::VARCHAR AS zip_text
    FROM address_features
),

ranges AS (
    SELECT
        try_cast(sides.zip_text AS INTEGER) AS zip,
        upper(strip_accents(sides.fullname::VARCHAR)) AS street,
        get_number_prefix(sides.from_house) AS number_prefix,
        get_number_value(sides.from_house) AS from_number,
        get_number_value(sides.to_house) AS to_number,
        sides.parity_code,
        try_cast(faces.statefp || faces.countyfp || faces.tractce || faces.blkgrpce AS BIGINT) AS block_group
    FROM sides
    INNER JOIN faces USING (tfid)
    WHERE get_number_prefix(sides.from_house) = get_number_prefix(sides.to_house)
)

SELECT DISTINCT
    zip,
    street,
    number_prefix,
    least(from_number, to_number) AS low_number,
    greatest(from_number, to_number) AS high_number,
    CASE parity_code WHEN 'E' THEN 0 WHEN 'O' THEN 1 END AS parity,
    block_group,
    $vintage::SMALLINT AS vintage
FROM ranges
WHERE
    zip IS NOT NULL
    AND street IS NOT NULL
    AND block_group IS NOT NULL
    AND from_number IS NOT NULL
    AND to_number IS NOT NULL
ORDER BY ALL
