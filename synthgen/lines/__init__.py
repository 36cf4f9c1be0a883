"""One line from an index: its inputs, its text, its hand and its picture."""
