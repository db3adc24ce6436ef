"""The live page, and the feed that exhibits read."""
