"""From ink to a scanned picture."""
