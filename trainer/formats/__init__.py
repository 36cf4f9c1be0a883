"""The formats in which labelled lines come. Each yields entries, or a ready set of lines."""
