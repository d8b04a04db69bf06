"""Which way a cloud's surface faces, where no sensor's pose says so."""
