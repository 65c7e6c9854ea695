"""The disposable cache, in this process or in Redis."""
