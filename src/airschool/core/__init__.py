"""Vectors, rotations, records, random numbers, settings and errors: what every other package stands on."""
