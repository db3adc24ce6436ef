"""Window packs: 3D networks on the newest frames, as in both papers."""
