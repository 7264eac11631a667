"""The Compare page, saved comparisons, and the samples on which two arms differ."""
