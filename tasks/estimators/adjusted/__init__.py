"""The regression on controls and group terms, through which every estimator handles an adjusted outcome."""
