"""Following an object or a camera. `tracker.py` reads as the method."""
