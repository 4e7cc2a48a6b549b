INSERT INTO applications BY NAME
SELECT * FROM normalized_rows;
