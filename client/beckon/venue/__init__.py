"""A whole venue: its file, its cameras, its outputs and its live page."""
