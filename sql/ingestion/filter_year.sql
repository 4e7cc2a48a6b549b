DELETE FROM applications
WHERE if(year = 0, $default_year, year) != $year;
