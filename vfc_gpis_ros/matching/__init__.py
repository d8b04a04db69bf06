"""Matches between two pictures or clouds, and dense flow and overlays from their field."""
