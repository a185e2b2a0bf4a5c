"""Measures accuracy and speed beside baselines. `docs/accuracy.md` has the method and figures."""
