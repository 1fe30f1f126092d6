"""Every default, typed. A settings file has one section for each field of `Settings`."""

from pathlib import Path
from typing import Any

from pydantic import Field

from mmptrack.documents import Document, load_yaml, validate
from mmptrack.errors import MmptrackError
from mmptrack.settings.annotate import BoxSettings, DetectionSettings, TrackingSettings
from mmptrack.settings.calibrate import CalibrationSettings, SheetSettings
from mmptrack.settings.evaluate import EvaluationSettings
from mmptrack.settings.export import ExportSettings
from mmptrack.settings.record import RecordSettings
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.settings.stats import StatsSettings
from mmptrack.settings.track import TrackSettings
from mmptrack.settings.train import TrainingSettings


class Settings(Document):
    record: RecordSettings = Field(default_factory=RecordSettings)
    markers: SheetSettings = Field(default_factory=SheetSettings)
    calibration: CalibrationSettings = Field(default_factory=CalibrationSettings)
    detection: DetectionSettings = Field(default_factory=DetectionSettings)
    tracking: TrackingSettings = Field(default_factory=TrackingSettings)
    boxes: BoxSettings = Field(default_factory=BoxSettings)
    export: ExportSettings = Field(default_factory=ExportSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    track: TrackSettings = Field(default_factory=TrackSettings)
    evaluation: EvaluationSettings = Field(default_factory=EvaluationSettings)
    stats: StatsSettings = Field(default_factory=StatsSettings)
    simulation: SimulationSettings = Field(default_factory=SimulationSettings)


def load_settings(path: Path | None = None, **options: dict[str, Any]) -> Settings:
    """The defaults, overridden by the file, overridden by the options that are not None.

    Options are given by section: `load_settings(path, export={"every": 5})`.
    """
    from_file = load_yaml(Path(path), Settings) if path else {}
    try:
        given = {
            section: from_file.get(section, {}) | {key: value for key, value in values.items() if value is not None}
            for section, values in options.items()
        }
        return validate(Settings, from_file | given, "Options")
    except (MmptrackError, AttributeError, TypeError):
        validate(Settings, from_file, path)  # a fault of the file's own is named as that, and so is a wrong shape
        raise
