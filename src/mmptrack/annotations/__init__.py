"""The stored result, with every reader and writer of it. It stands alone: only pictures need the recordings."""
