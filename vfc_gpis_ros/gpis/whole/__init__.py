"""The whole shape: what was seen and felt, closed by one coarse GP."""
