"""The stored result."""
