"""Settings of `calibrate`."""

from mmptrack.documents import Document


class CalibrationSettings(Document):
    pass
