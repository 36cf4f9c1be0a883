"""Data sets on the Hugging Face Hub. synthgen fetches them, as `--exclude` takes them too."""

from synthgen.core.hub import fetch_data_set

__all__ = ["fetch_data_set"]
