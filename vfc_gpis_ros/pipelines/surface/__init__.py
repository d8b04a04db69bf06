"""What gpis_node does. `pipeline.py` puts the parts together round the `Workspace` they share."""
