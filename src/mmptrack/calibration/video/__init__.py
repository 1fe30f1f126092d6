"""Plain video cameras join a rig whose depth cameras are solved."""
