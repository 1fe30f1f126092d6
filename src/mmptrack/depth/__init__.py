"""One depth camera's pictures: rays, flying pixels, the background, and shading for display."""
