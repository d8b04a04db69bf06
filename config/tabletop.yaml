# One object on a table, seen from within arm's reach and perhaps touched. To single it out from
# others, add crop_box: its lowest x y z and then its highest, in world_frame or crop_frame.
/**/gpis:
  ros__parameters:
    resolution: 0.003
    max_range: 1.2
    remove_plane: true
