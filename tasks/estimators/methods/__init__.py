"""The estimators, one module each. `registry.py` lists them."""
