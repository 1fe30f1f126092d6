"""Write a calibrated session again as bags, one for each camera, to time or test the commands on them.

python scripts/write_bags.py SESSION FOLDER [--container NAME] [--layout NAME] [--together] [--frames N]
"""

import argparse
import shutil
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from bags import CONTAINERS, RealSenseCamera, RosCamera, write_cameras

from mmptrack.session.locate import find_calibration
from mmptrack.session.session import open_session

LAYOUTS = {"ros": RosCamera, "realsense": RealSenseCamera}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("session", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--container", choices=CONTAINERS, default="bag-lz4")
    parser.add_argument("--layout", choices=LAYOUTS, default="ros", help="realsense has raw colour, which is large")
    parser.add_argument("--together", action="store_true", help="all cameras in one bag; for the ros layout")
    parser.add_argument("--frames", type=int, help="play the session forward and backward for that many")
    options = parser.parse_args()
    calibration, cameras = find_calibration(options.session), open_session(options.session).cameras.values()
    write_cameras(options.folder, cameras, options.container, LAYOUTS[options.layout], options.together, options.frames)
    shutil.copy(calibration, options.folder)


if __name__ == "__main__":
    main()
