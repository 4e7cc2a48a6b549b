CREATE TABLE area_probabilities AS
SELECT * REPLACE (level::GEOGRAPHY_LEVEL AS level) FROM driver_rows;
