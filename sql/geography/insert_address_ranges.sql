INSERT INTO address_ranges BY NAME
SELECT * FROM index_rows
