"""The stages and experiments of the `paper` preset."""
