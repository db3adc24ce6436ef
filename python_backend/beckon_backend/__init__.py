"""What runs in the server: decoding, routing, tracking, the gate and activation."""
