INSERT INTO standard_streets BY NAME
SELECT * FROM new_streets
