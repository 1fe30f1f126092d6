"""Settings of `evaluate`."""

from mmptrack.documents import Document


class EvaluationSettings(Document):
    pass
