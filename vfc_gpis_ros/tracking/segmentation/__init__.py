"""Which pixels of a view show the tracked object."""
