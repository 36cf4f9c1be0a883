"""Scores of models, checks of data, and reports."""
