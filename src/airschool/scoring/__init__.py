"""Scoring a policy beside its baseline, and saying what the scores mean."""
