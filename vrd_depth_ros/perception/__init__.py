"""One frame to an observation, with no memory of earlier frames."""
