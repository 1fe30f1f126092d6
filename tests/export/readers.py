"""The field's own readers. Tests call `Readers`, which runs this file in the readers' environment."""

import contextlib
import importlib.util
import json
import os
import runpy
import subprocess
import sys
import traceback
from collections import Counter
from functools import cache
from pathlib import Path
from unittest import mock


class Readers:
    """One process serves the whole run, since Datumaro takes seconds to import."""

    def __init__(self, python):
        command = [python, "-I", __file__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __call__(self, reader, *arguments):
        print(json.dumps([reader, *arguments], default=str), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["value"]


@cache
def shared_readers():
    import pytest

    folder = Path(os.environ.get("MMPTRACK_READERS", Path(__file__).parents[2] / ".venv-readers"))
    if not (folder / "installed.txt").is_file():
        pytest.skip(f"no readers in {folder}; run scripts/make-readers")
    return Readers(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def trackeval_scores(export, trackers, kind="MotChallenge2DBox"):
    """With TrackEval's defaults for everything but the two folders."""
    import trackeval

    dataset = getattr(trackeval.datasets, kind)({"GT_FOLDER": export, "TRACKERS_FOLDER": trackers})
    quiet = dict.fromkeys(["PRINT_RESULTS", "OUTPUT_SUMMARY", "OUTPUT_DETAILED", "PLOT_CURVES"], False)
    evaluator = trackeval.Evaluator({**quiet, "LOG_ON_ERROR": None})
    metrics = [trackeval.metrics.CLEAR(), trackeval.metrics.Identity(), trackeval.metrics.HOTA()]
    [sequences] = evaluator.evaluate([dataset], metrics)[0][kind].values()
    return {
        name: {key: value for figures in each["pedestrian"].values() for key, value in figures.items()}
        for name, each in sequences.items()
    }


def trackeval_points(truth, results, radius):
    """Rows are frame, id, x and y. Similarity falls to a half at the radius."""
    import numpy
    import trackeval

    sides = {"gt": numpy.array(truth), "tracker": numpy.array(results)}
    frames = numpy.union1d(*(rows[:, 0] for rows in sides.values()))
    data = {"num_timesteps": len(frames), "similarity_scores": []}
    for side, rows in sides.items():
        distinct, ids = numpy.unique(rows[:, 1], return_inverse=True)
        data |= {f"num_{side}_ids": len(distinct), f"num_{side}_dets": len(rows)}
        data[f"{side}_ids"] = [ids[rows[:, 0] == frame] for frame in frames]
    for frame in frames:
        one, other = (rows[rows[:, 0] == frame, 2:] for rows in sides.values())
        data["similarity_scores"].append((1 - numpy.linalg.norm(one[:, None] - other, axis=2) / (2 * radius)).clip(0))
    metrics = [trackeval.metrics.CLEAR(), trackeval.metrics.Identity(), trackeval.metrics.HOTA()]
    return {key: value for metric in metrics for key, value in metric.eval_sequence(data).items()}


def torchreid_ranking(*arrays):
    """The CMC curve and mAP. Importing the package needs PyTorch, so its scorer is run as a file."""
    import numpy

    [package] = importlib.util.find_spec("torchreid").submodule_search_locations
    with mock.patch.dict(sys.modules, torchreid=None):
        scorer = runpy.run_path(f"{package}/reid/metrics/rank.py")
    return scorer["evaluate_rank"](*map(numpy.array, arrays), use_cython=False)


def datumaro_items(folder, format):
    import datumaro

    dataset = datumaro.Dataset.import_from(folder, format)
    labels = dataset.categories().get(datumaro.AnnotationType.label)
    return [
        {
            "id": item.id,
            "subset": item.subset,
            "shape": item.media.data.shape if item.media and item.media.has_data else None,
            "attributes": item.attributes,
            "annotations": [
                {
                    "type": each.type.name,
                    "label": labels[each.label].name,
                    "points": getattr(each, "points", None),
                    **each.attributes,
                }
                for each in item.annotations
            ],
        }
        for item in dataset
    ]


def coco_precision(path, detections):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO(path)
    evaluation = COCOeval(truth, truth.loadRes(detections), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[0]


def supervision_boxes(folder, split):
    import supervision

    dataset = supervision.DetectionDataset.from_yolo(
        f"{folder}/images/{split}", f"{folder}/labels/{split}", f"{folder}/data.yaml"
    )
    assert dataset.classes == ["person"]
    return {Path(path).stem: detections.xyxy for path, _, detections in dataset}


def supervision_classes(images, path):
    """How many boxes it loads of each class."""
    import supervision

    dataset = supervision.DetectionDataset.from_coco(images, path)
    return Counter(dataset.classes[number] for _, _, found in dataset for number in found.class_id)


def _summary(mask):
    """The count of pixels, and the sums of their rows and columns."""
    rows, columns = mask.nonzero()
    return [len(rows), rows.sum(), columns.sum()]


def coco_masks(path):
    """Each annotation's mask, and the average precision of the people's own masks."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO(path)
    masks = [_summary(truth.annToMask(each)) for each in truth.dataset["annotations"]]
    people = [each for each in truth.dataset["annotations"] if not each["iscrowd"]]
    results = [
        {key: each[key] for key in ("image_id", "category_id", "segmentation")} | {"score": 1} for each in people
    ]
    evaluation = COCOeval(truth, truth.loadRes(results), "segm")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return masks, evaluation.stats[0]


def coco_code(rows):
    import numpy
    from pycocotools.mask import encode

    return encode(numpy.asfortranarray(rows, numpy.uint8))["counts"].decode()


def supervision_masks(folder, split):
    import supervision

    dataset = supervision.DetectionDataset.from_yolo(
        f"{folder}/images/{split}", f"{folder}/labels/{split}", f"{folder}/data.yaml"
    )
    return {Path(path).stem: [mask.nonzero() for mask in found.mask] for path, _, found in dataset if len(found)}


if __name__ == "__main__":
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                answer = {"value": globals()[name](*arguments)}
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer, default=lambda value: value.tolist()), flush=True)
