"""Imports a dataset. `importer` has the steps in order, and `formats` lists the readers."""
