"""What vfc_node does. `pipeline.py` turns each input into a field, and frames into tracks."""
