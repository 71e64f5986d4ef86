"""The training and the studies of the two papers."""
