"""The gRPC plumbing that both services share."""
