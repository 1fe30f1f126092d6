"""Imported by the scripts that measure depth alone: neither they nor their commands check with colour."""

import os

os.environ.setdefault("MMPTRACK_COLOR", "off")
