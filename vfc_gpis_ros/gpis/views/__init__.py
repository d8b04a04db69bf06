"""Views of the map that are kept up to date at the cost of what has changed."""
