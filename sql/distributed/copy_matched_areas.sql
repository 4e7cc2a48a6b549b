-- The rows of the driver's `matched_areas` that a worker's applications use. Arrow does not keep an ENUM's type.
CREATE TABLE matched_areas AS
SELECT driver_rows.* REPLACE (driver_rows.level::GEOGRAPHY_LEVEL AS level)
FROM driver_rows
SEMI JOIN applications USING (source, year, tract_key, county_key);
