"""Pages whose lines are marked out in XML: reading them, cutting the lines, and writing text back."""
