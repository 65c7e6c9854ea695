"""Fits the ranking model's weights, and measures each set with that set left out."""
