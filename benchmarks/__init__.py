"""Measures Sheaf beside its peers: `make eval` for recall, `make bench` for speed."""
