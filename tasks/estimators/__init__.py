"""Estimators of group rates and gaps. They do no I/O.

- `methods/` has one module per estimator, and `registry.py` lists them.
- `engine.py` runs them. Each reads an `EstimatorInputs` (`inputs.py`) and returns `Estimate`s (`estimate.py`).
- `adjusted/` is the model with controls, and `calibration/` has the internals of `calibrated` and `combined`.
- The other modules are shared parts: samples, rates and their variances, gaps and suppression.
"""
