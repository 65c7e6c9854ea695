"""Load and faults, against real processes on loopback."""
