CREATE TABLE segments AS
SELECT * FROM driver_rows;
