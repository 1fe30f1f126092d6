"""What a recording holds, what is wrong with it, and how its clocks relate."""
