"""What makes packs: networks, training data, training and export."""
