"""The ranking model: the weights of every stage, read from `weights.toml`."""
