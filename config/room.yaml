# A room, seen by a depth camera on a mobile robot or in the hand.
/**/gpis:
  ros__parameters:
    resolution: 0.02
    min_range: 0.2
    max_range: 5.0
    publish_rate: 2.0
