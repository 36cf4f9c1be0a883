"""Whole pages: measuring them, finding their lines, and feeding, running and scoring the models that read them."""
