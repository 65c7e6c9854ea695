"""Pages that hold their caps, and the signed tokens that join them."""
