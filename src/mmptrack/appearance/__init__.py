"""What people look like: describing them in a picture, and comparing the descriptions."""
