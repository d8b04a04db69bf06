# The mug of sim_node, as a whole object.
/**/gpis:
  ros__parameters:
    world_frame: world
    resolution: 0.003
    crop_box: [-0.12, -0.12, -0.02, 0.12, 0.12, 0.16]
    remove_plane: true
    closed: true
    publish_rate: 2.0
