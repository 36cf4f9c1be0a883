"""Getting labels for scans: from an existing transcript, and from a person in a browser."""
