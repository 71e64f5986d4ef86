"""A detector's boxes and labels."""
