"""From corpora to labels."""
