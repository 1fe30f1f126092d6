"""ArUco markers: printing them, and finding them in colour and depth."""
