"""Shape completion: what was seen and touched, closed by one coarse GP."""
