"""Whole pages: their text, their layout, and one hand writing them."""
