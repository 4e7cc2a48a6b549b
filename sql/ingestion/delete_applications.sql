DELETE FROM applications;
