"""`beckon teach`: new gestures from a few photos and clips. It needs no PyTorch."""
