"""The Run page: one run's epochs, curves, curriculum and weights."""
