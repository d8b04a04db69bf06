"""What gpis_node does. `pipeline.py` puts the parts together round the `Scene` that they share."""
