"""Outcomes adjusted for controls: the levels of each control, the null model, and conditioned probabilities."""
