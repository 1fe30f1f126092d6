"""Score the classifier beside two baselines on the same held-out crops: the paper's input, and HOG with a linear SVM.

    python scripts/compare_classifiers.py DATA [--rooms N] [--minutes M]

The two networks and the SVM learn from the same crops. Needs the extra `train`.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.metrics import average_precision_score, roc_curve
from sklearn.svm import LinearSVC

from mmptrack.detection.depth.crops import CHANNELS
from mmptrack.detection.depth.network import Network
from mmptrack.progress import silent
from mmptrack.rows import join
from mmptrack.simulation.people.bank import build_bank
from mmptrack.training.depth.examples import Examples
from mmptrack.training.depth.fit import Pool, fit
from mmptrack.training.depth.model import BodyNet
from mmptrack.training.depth.simulated import simulated_examples, use_one_core


def hog(crops: np.ndarray) -> np.ndarray:
    descriptor = cv2.HOGDescriptor((48, 48), (16, 16), (8, 8), (8, 8), 9)
    return np.array([descriptor.compute(2 * crop[0, 1:-1, 1:-1]).ravel() for crop in crops])


def network_scores(channels: int, train: Examples, crops: np.ndarray, seconds: float) -> np.ndarray:
    torch.manual_seed(0)
    pool = Pool(len(train.crops), torch.device("cpu"))
    pool.add(train)
    net = fit(BodyNet(channels), pool, lambda: None, seconds, 3e-3, silent, clock=time.process_time).net
    with torch.no_grad():
        return torch.cat([net(batch)[0] for batch in torch.tensor(crops).split(256)]).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds furniture/ and motions/")
    parser.add_argument("--rooms", type=int, default=36, help="to learn from; half as many are scored")
    parser.add_argument("--minutes", type=float, default=1.5, help="of one core, for each network")
    parser.add_argument("--bodies", type=Path, help="a bank already made from the motions")
    options = parser.parse_args()
    use_one_core()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        bodies = options.bodies or Path(scratch) / "bodies.npz"
        if not options.bodies:
            build_bank(options.data / "motions" / "motions.npz", bodies)
        train, test = (
            join(
                [simulated_examples((99, n, 1 + held), options.data / "furniture", bodies, held) for n in range(rooms)]
            )
            for held, rooms in ((False, options.rooms), (True, options.rooms // 2))
        )
    shipped, seconds = Network(), 60 * options.minutes
    scores = {
        "HOG of the height map, linear SVM": LinearSVC(C=0.01)
        .fit(hog(train.crops), train.person)
        .decision_function(hog(test.crops)),
        "ResNet-18, height only (the paper's input)": network_scores(1, train, test.crops, seconds),
        "ResNet-18, all channels": network_scores(CHANNELS, train, test.crops, seconds),
        "The shipped weights": np.concatenate([shipped(some).score for some in np.array_split(test.crops, 100)]),
    }
    print(
        f"{len(train.crops)} crops to learn from; {len(test.crops)} scored, {test.person.mean():.0%} of them people\n"
    )
    print("| Classifier | Average precision | Recall at 1 % false alarms |\n|---|---|---|")
    for name, values in scores.items():
        recall = np.interp(0.01, *roc_curve(test.person, values)[:2])
        print(f"| {name} | {100 * average_precision_score(test.person, values):.1f} | {100 * recall:.1f} |")


if __name__ == "__main__":
    main()
