# The method as published: the Hungarian pass alone, and boxes round a cube of 1 m x 1 m x height.
#   mmptrack annotate --config configs/paper.yaml
tracking:
  offline: false
boxes:
  volume: cube
  cube_side_m: 1.0
