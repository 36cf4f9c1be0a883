"""Ways from a network's scores to a sequence of classes."""
