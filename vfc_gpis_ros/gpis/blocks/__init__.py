"""The map: cells in blocks, a thin-plate GP for each, and the mesh that blends them."""
