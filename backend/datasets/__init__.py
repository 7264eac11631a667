"""The Datasets page, a dataset's Overview and Duplicates, and its samples."""
