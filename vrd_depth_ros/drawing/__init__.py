"""Graphs and depth as pictures."""
