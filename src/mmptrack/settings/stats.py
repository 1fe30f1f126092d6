"""Settings of `stats`."""

from pydantic import Field

from mmptrack.settings.section import Section


class StatsSettings(Section):
    distance_m: float = Field(1.5, gt=0, le=100)  # the time that people spend closer than this is counted
    reentry_s: float = Field(0.0, ge=0)  # someone who is back in a zone within this time has not entered anew
