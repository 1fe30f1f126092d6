"""Settings of `export`."""

from mmptrack.documents import Document


class ExportSettings(Document):
    pass
