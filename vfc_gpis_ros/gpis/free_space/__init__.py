"""The space that sensors have seen through."""
