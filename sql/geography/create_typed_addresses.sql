-- One row per address: its ZIP code, house number and street, or the reason that it cannot be matched.
-- The first branch of each CASE before the final SELECT is a fast path, with the result that its ELSE would give.
CREATE OR REPLACE TABLE typed_addresses AS
WITH cleaned AS (
    SELECT
        row_index,
        CASE
            WHEN regexp_full_match(zip_text, '\d{3,5}') THEN zip_text::INTEGER
            -- ZIP+4 may lack its hyphen, and a spreadsheet drops leading zeros and adds decimals.
            ELSE try_cast(regexp_extract(
                zip_text, '^[\s\pZ'']*(\d{3,5})(?:[\s\pZ\p{Pd}]*\d{4}|-)?(?:\.0+)?[\s\pZ]*$', 1
            ) AS INTEGER)
        END AS column_zip,
        CASE
            WHEN regexp_full_match(line, '(?:[\w#./-]+,? )*[\w.-]+') THEN upper(line)
            ELSE trim(regexp_replace(
                regexp_replace(translate(upper(strip_accents(line)), '’–—½', '''-- '), '[\r\n;]+', ',', 'g'),
                '[\s\pZ\pC]+', ' ', 'g'
            ), ' ,"')
        END AS line
    FROM address_lines
),

zip_split AS (
    SELECT
        row_index,
        column_zip,
        line,
        regexp_extract(
            line, '[ ,]+(\d{5})(?:[ -]*\d{4})?(?:[ ,]+(?:US|USA|U\.S\.A?\.?|UNITED STATES.*))?\.?$', 0
        ) AS zip_ending
    FROM cleaned
),

-- A unit or box becomes a comma, which ends the street.
units_removed AS (
    SELECT
        row_index,
        line,
        coalesce(nullif(column_zip, 0), try_cast(regexp_extract(zip_ending, '\d{5}') AS INTEGER), 0) AS zip,
        $has_last_line OR zip_ending != '' AS has_last_line,
        regexp_replace(
            regexp_replace(
                left(line, length(line) - length(zip_ending)),
                -- In Highway #9 the number is the road's, and in Selma Highway #9 a unit's.
                '((?:\d|\b(?:[NSEW]|US|OLD|STATE)\.?) (?:HWY|HIGHWAY|RTE|ROUTE|CR)'
                || '|\b(?:CO|COUNTY|STATE)\.? (?:RD|ROAD))\.? ?# ?',
                '\1 '
            ),
            '\b(?:' || $unit_pattern || '|P\.? ?O\.? BOX)(?:\.? ?#? ?[A-Z]?-?\d|[. #]+[A-Z]\b)[^ ,]*|# ?[^ ,]*'
            || '|\b\d+(?:ST|ND|RD|TH) (?:FL|FLR|FLOOR)\b| (?:REAR|BSMT|BASEMENT|UPPER|LOWER|APT)\.?(?:$|,)',
            ', ', 'g'
        ) AS delimited_line
    FROM zip_split
),

-- The street line is the first comma-separated part that starts with a house number.
parts AS (
    SELECT
        * EXCLUDE (delimited_line),
        CASE
            WHEN regexp_matches(delimited_line, '^\d+ [A-Z]')
                THEN {
                    'house': split_part(delimited_line, ' ', 1),
                    'street': substr(split_part(delimited_line, ',', 1), strpos(delimited_line, ' ') + 1),
                    'remainder': substr(delimited_line, strpos(delimited_line || ',', ','))
                }
            ELSE regexp_extract(
                delimited_line,
                '(?:^|,) *(\d+ ?- ?\d+[A-Z]?|\d+(?:-?[A-Z])?|[NSEW]\d+ ?[NSEW]\d+|[A-Z]{1,2}\d+)'
                || '(?: 1/2)?[ ,]+([^,]+)(.*)',
                ['house', 'street', 'remainder']
            )
        END AS part
    FROM units_removed
)

SELECT
    row_index,
    zip,
    replace(part['house'], ' ', '') AS house,
    trim(part['street']) AS street,
    has_last_line
    AND regexp_full_match(part['remainder'], '(?:, ?(?:' || $state_pattern || ')\.?)?') AS may_have_city,
    CASE
        WHEN coalesce(line, '') = '' THEN 'no_address'
        WHEN
            part['house'] = ''
            AND regexp_matches(line, '\b(?:P\.? ?O\.? ?)?BOX[ #]*\d|\bP\.? ?O\.? ?(?:B|BOX|DRAWER)\b')
            THEN 'po_box'
        WHEN part['house'] = '' THEN 'no_house_number'
        WHEN zip = 0 THEN 'no_zip'
        WHEN zip NOT IN (SELECT index_zips.zip FROM index_zips) THEN 'zip_not_indexed'
    END AS failure
FROM parts
