DELETE FROM applications
WHERE reported = $non_natural_person;
