"""Data sets on disk: Parquet shards, their manifest and their data card."""
