"""Load on real services, for the fault scenarios and for `make load`."""
