"""The gRPC servicers. Each method checks its request, calls a lower layer and replies."""
