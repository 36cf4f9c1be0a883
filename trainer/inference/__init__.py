"""Putting trained models to work."""
