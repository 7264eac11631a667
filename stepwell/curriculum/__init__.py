"""The maths: arrays in, arrays out. Imports nothing else of Stepwell, and no torch."""
