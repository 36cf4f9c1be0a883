"""What every part of the trainer shares."""
