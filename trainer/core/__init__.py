"""What every other part builds on: the alphabet, settings, preprocessing and devices."""
