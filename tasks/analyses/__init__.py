"""One subpackage for each question that a study answers."""
