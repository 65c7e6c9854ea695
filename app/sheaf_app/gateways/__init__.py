"""HTTP and MCP, as thin layers over the gRPC contract."""
