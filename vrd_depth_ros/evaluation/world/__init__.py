"""Scoring the world graph, on recorded walks and on rendered ones."""
