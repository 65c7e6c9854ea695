"""The `sheaf` command, folder sync and the fronts that agents call."""
