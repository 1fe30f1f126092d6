"""From sightings to poses: the graph, g2o, the floor, and the solve with depth."""
