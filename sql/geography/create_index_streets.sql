-- Two rows per street and ZIP code: its search key is the name with the suffix, and the name without.
CREATE TABLE index_streets AS
WITH streets AS (
    SELECT
        zip,
        street,
        bool_or(number_prefix = '-') AS has_hyphenated_numbers
    FROM address_ranges
    GROUP BY zip, street
)

SELECT
    *,
    unnest(list_distinct([name || suffix, name])) AS search_key
FROM streets
INNER JOIN standard_streets USING (street)
WHERE name != '';

CREATE TABLE index_zips AS
SELECT DISTINCT zip FROM address_ranges;
