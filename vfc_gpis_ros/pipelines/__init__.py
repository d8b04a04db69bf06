"""What each node does, live or on a bag."""
