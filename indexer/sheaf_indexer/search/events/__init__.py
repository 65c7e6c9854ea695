"""Ranks what was said in sessions, and users' facts."""
