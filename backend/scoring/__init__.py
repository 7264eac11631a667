"""Scoring a dataset, and its Difficulty, Browse, Sample and Compare scores pages."""
