"""Group probabilities for each application, which build the view `scored`."""
