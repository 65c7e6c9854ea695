"""The Python client: a thin layer over the gRPC contract."""
