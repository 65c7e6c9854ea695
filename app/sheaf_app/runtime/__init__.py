"""Starts, finds and stops the services."""
