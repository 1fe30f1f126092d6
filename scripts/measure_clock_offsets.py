"""How often `inspect` finds a known offset between two cameras: python scripts/measure_clock_offsets.py SESSION...

Each session is calibrated, synchronised and at least 20 s long. Every pair of its cameras is tried.
"""

import itertools
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from mmptrack.inspection.offsets import estimate_offsets
from mmptrack.session.camera import Camera, ColorStream
from mmptrack.session.session import Session, open_session

TRIALS = {"18 s, 1.4 s apart": (18, 1.4), "9 s, no moment shared": (9, 11.0)}


class Excerpt(ColorStream):
    """A stretch of a colour or depth stream, on a clock that starts with it."""

    def __init__(self, stream, start_s, seconds):
        elapsed_s = stream.times_s - stream.times_s[0] - start_s
        self.indices = np.flatnonzero((elapsed_s > -1e-3) & (elapsed_s < seconds))
        self.stream, self.lens, self.times_s = stream, stream.lens, elapsed_s[self.indices]
        self.unit_m = getattr(stream, "unit_m", None)

    def read(self, index, *reduction):
        return self.stream.read(self.indices[index], *reduction)


def unwired(camera: Camera, start_s: float, seconds: float) -> Camera:
    streams = {key: Excerpt(stream, start_s, seconds) for key, stream in camera.streams.items()}
    return replace(camera, clock=camera.name, **streams)


def main(folders: list[str], bare_folder: Path) -> None:
    errors_s = defaultdict(list)  # NaN where no offset was called sure
    for session in map(open_session, map(Path, folders)):
        pairs = itertools.combinations(session.cameras.values(), 2)
        for (a, b), (trial, (seconds, late_s)), calibrated in itertools.product(pairs, TRIALS.items(), (True, False)):
            cameras = {a.name: unwired(a, 0, seconds), b.name: unwired(b, late_s, seconds)}
            [(name, found)] = estimate_offsets(Session(session.folder if calibrated else bare_folder, cameras)).items()
            kind = "both with depth" if a.depth and b.depth else "one colour-only"
            error_s = abs(found.time_offset_s - (late_s if name == b.name else -late_s)) if found.sure else np.nan
            errors_s[trial, "calibrated" if calibrated else "uncalibrated", kind].append(error_s)
    for case, errors in sorted(errors_s.items()):
        tied = [error for error in errors if not np.isnan(error)]
        print(f"{', '.join(case)}: {len(tied)} of {len(errors)} tied, worst error {max(tied, default=0):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:], Path(scratch))
