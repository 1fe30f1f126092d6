"""Multi-camera people-tracking labels from fixed RGB-D cameras."""

__version__ = "0.2.0"
