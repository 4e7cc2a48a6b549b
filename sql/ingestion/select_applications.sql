SELECT * FROM applications;
