"""What fingers tell: where they touched, and where they passed without touching."""
