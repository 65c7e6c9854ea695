"""Measures how well and how quickly real documents are converted."""
