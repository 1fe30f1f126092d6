"""Settings of `annotate`."""

from typing import Literal

from pydantic import Field

from mmptrack.documents import Document


class BoxSettings(Document):
    volume: Literal["body", "cube"] = "body"
    cube_side_m: float = Field(1.0, gt=0, le=5)
