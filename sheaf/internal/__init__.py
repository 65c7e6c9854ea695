"""Calls between Sheaf's own parts."""
