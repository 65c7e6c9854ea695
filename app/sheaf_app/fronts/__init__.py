"""The HTTP and MCP fronts: thin layers over the gRPC contract."""
