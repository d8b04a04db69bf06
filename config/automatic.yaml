# The launch files' default: the cell size follows from the range of the first data.
/**/gpis:
  ros__parameters:
    resolution: 0.0
