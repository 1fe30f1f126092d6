# Give a file like this with --config. Every key is optional, and these values are the defaults.
# docs/settings.md explains them, and lists the other sections.
detection:
  device: cpu               # or cuda
  range_m: 10.0             # people farther from every camera are not looked for
  check_rig: true           # check each camera's pose and clock, and mend what is off
  room_samples: 24          # pictures of each camera from which the empty room is learnt
  interval_s: 0.14          # calm frames within it are interpolated; 0 looks at every frame
  color_interval_s: 0.3     # between colour pictures decoded, over the whole rig
  color: null               # off, check or label; docs/annotation.md explains it
  color_model: facebook/detr-resnet-50
  color_megapixels: 0.45
tracking:
  offline: true
  min_score: 0.5
  min_still_score: 0.85     # lower it if someone who never moves is missed; raise it if furniture is labelled
  max_speed_m_s: 4.0
  lifetime_s: 0.7
  max_gap_s: 2.0
  smoothing_s: 0.1
  min_join_confidence: 0.75
boxes:
  volume: body              # or cube
