"""Input messages to results: pairing by stamp, scheduling and health."""
