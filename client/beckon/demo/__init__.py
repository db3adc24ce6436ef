"""A drawn figure who gestures, so that the demo needs no outside file."""
