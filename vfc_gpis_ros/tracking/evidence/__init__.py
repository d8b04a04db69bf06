"""What a view says about a pose: through the shape, the texture and the outline."""
