"""The study file, the catalogue of settings, presets, and expansion into runs."""
