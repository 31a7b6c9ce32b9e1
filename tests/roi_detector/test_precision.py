from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from revoca_core.errors import RevocaError
from revoca_core.finders.boxes import Boxes
from roi_detector.detector import Detector
from roi_detector.precision import evaluate_detector, score_class
from roi_detector.yolo.sets import Photo, YoloSet


def random_photo(rng):
    corners = rng.uniform(0, 60, (rng.integers(0, 5), 2))
    truth = np.hstack([corners, corners + rng.uniform(20, 40, corners.shape)])
    found = np.vstack([truth, truth, [[0, 0, 30, 30]]])
    found = (found + rng.normal(0, 2.5, found.shape))[rng.random(len(found)) < 0.7]
    scores = rng.uniform(0.1, 1, len(found)).round(1)
    return Boxes(found, ("nail",) * len(found), scores), Boxes.certain(truth, ["nail"] * len(truth))


def as_coco(photos):
    rows = [
        {"image_id": image, "category_id": 1, "bbox": [*box[:2], *size], "area": size.prod(), "score": score}
        for image, boxes in enumerate(photos)
        for box, size, score in zip(boxes.boxes, boxes.sizes, boxes.scores, strict=True)
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(photos))],
        "categories": [{"id": 1}],
        "annotations": [{"id": number, "iscrowd": 0, **row} for number, row in enumerate(rows, 1)],
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(4))
def test_average_precision_equals_pycocotools(seed):
    rng = np.random.default_rng(seed)
    photos = [random_photo(rng) for _ in range(25)]
    found, truth = zip(*photos, strict=True)
    oracle = COCOeval(as_coco(truth), as_coco(found), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()
    result = score_class(photos, threshold=0)
    assert (result.ap, result.ap50) == pytest.approx(tuple(oracle.stats[:2]))
    assert result.accuracy50 == pytest.approx(oracle.eval["recall"][0, 0, 0, -1])
    np.testing.assert_allclose(result.precision, oracle.eval["precision"][0, :, 0, 0, -1])


def test_accuracy_counts_only_reported_boxes():
    truth = Boxes.certain([[0, 0, 9, 9], [20, 0, 29, 9]], ["nail"] * 2)
    result = score_class([(Boxes(truth.boxes, truth.labels, np.array([0.9, 0.1])), truth)], threshold=0.3)
    assert (result.ap50, result.accuracy50, result.boxes) == (1, 0.5, 2)


def test_a_class_is_scored_only_on_sets_that_label_it(tmp_path):
    answer = [[0, 0, 16, 16], [16, 16, 32, 32]], [0.9, 0.9], [0, 1]
    detector = Detector(("major", "nail"), 32, 0.3, lambda _: answer)
    Image.new("RGB", (100, 100)).save(tmp_path / "a.png")

    def labelled(name, box):
        photo = Photo(tmp_path / "a.png", Boxes.certain(box, [name]))
        return YoloSet(Path(name), (name,), (), (photo,), "test")

    sets = [labelled("major", [0, 0, 0.5, 0.5]), labelled("nail", [0.5, 0.5, 1, 1])]
    results = evaluate_detector(detector, sets)
    assert {name: result.ap for name, result in results.items()} == {"major": 1, "nail": 1}
    with pytest.raises(RevocaError, match="no held-out photo has a box of major, nail"):
        evaluate_detector(detector, [labelled("base", [0, 0, 1, 1])])
