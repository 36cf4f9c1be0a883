"""Data sets on disk: Parquet shards and their manifest, written, read and exported."""
