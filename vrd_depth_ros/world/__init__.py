"""The world graph: what is where, fused from every camera's views and remembered."""
