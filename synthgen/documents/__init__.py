"""The page record, and the files that pages are read from and written to."""
