"""From a scan to its lines in reading order."""
