"""What a data set holds, and what its tracks say about the room."""
