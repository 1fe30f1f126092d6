"""Training the network with which `track` finds people from colour alone."""
