"""The model behind `calibrated` and `combined`. docs/methods.md gives its equations, by numbered step."""
