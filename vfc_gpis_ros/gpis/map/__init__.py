"""The surfel map: cells in blocks, local GPs that correct them, and the mesh that blends them."""
