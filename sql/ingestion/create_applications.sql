-- The input is read again if an outcome turns out to hold text.
DROP TABLE IF EXISTS applications;
DROP TYPE IF EXISTS GEOGRAPHY_LEVEL;
DROP TYPE IF EXISTS NAMES_USED;

CREATE TYPE GEOGRAPHY_LEVEL AS ENUM('block_group', 'tract', 'zip', 'county', 'state', 'none');
CREATE TYPE NAMES_USED AS ENUM('none', 'surname', 'first_name', 'both', 'co_applicant', 'supplied');

-- After a county's code, all zeros or all nines mean that there is no tract.
CREATE OR REPLACE MACRO is_tract(id BIGINT) AS id % 1000000 NOT IN (0, 999999);

-- One row represents `n` applications that agree on every column in use.
-- A row's geography is two integers, since each column slows a join. Parts that a row lacks are 0.
-- `tract_key`: the tract's id, then its origin, then 1 if there is a block group, then its digit. The origin is 1 for
-- a bare number, 3 or 4 for an address geocoded to the 2010 or 2020 census, and otherwise 0.
-- `county_key`: the county's five digits, then the ZIP code's five. County 000 is a state alone.
CREATE TABLE applications AS
SELECT
    *,
    0::INTEGER AS n
FROM normalized_rows
WHERE FALSE;
