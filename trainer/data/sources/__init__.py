"""The data sets that labelled lines and pages come from."""
