"""The queue of doubts: finding them, offering fixes, and keeping the answers."""
