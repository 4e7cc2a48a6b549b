-- A house number is a prefix and an integer, which are compared within a range:
-- 123 and 123A are ('', 123), 37-12 is ('-', 3700012), and the grid number N12W345 is ('N12W', 345).
CREATE MACRO get_number_prefix(house) AS CASE
    WHEN regexp_full_match(house, '\d+') THEN ''
    WHEN regexp_matches(house, '^\d+-\d') THEN '-'
    ELSE regexp_extract(house, '^([A-Z].*?)\d+$', 1)
END;

CREATE MACRO get_number_value(house) AS CASE
    WHEN regexp_full_match(house, '\d+') THEN try_cast(house AS integer)
    WHEN regexp_matches(house, '^\d+-\d')
        THEN
            try_cast(split_part(house, '-', 1) AS integer)::bigint * 100000
            + try_cast(regexp_extract(house, '-(\d+)', 1) AS integer)
    ELSE try_cast(regexp_extract(house, '(\d+)\D*$', 1) AS integer)
END;
