# The method as published: markers alone, the Hungarian pass alone,
# and boxes round a cube of 1 m x 1 m x height.
#   mmptrack calibrate --config configs/paper.yaml
#   mmptrack annotate --config configs/paper.yaml
calibration:
  use_depth: false
detection:
  interval_s: 0
tracking:
  offline: false
boxes:
  volume: cube
  cube_side_m: 1.0
