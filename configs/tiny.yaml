# Takes that are simulated in a few seconds, for docs/benchmark.md.
simulation:
  duration_s: 4
  fps: 3
  people: 3
  cameras: 2
  size_m: [6, 6]
  sensor: structured-light
