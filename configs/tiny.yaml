# Takes that are simulated in a few seconds, for docs/benchmark.md.
simulation:
  duration_s: 5
  fps: 4
  people: 3
  cameras: 2
  size_m: [6, 6]
  sensor: structured-light
