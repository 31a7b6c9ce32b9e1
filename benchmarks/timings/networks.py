"""The networks, warm: through the Python API and the SavedModel, and in training."""

from __future__ import annotations

import functools
import hashlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import revoca
from revoca.api.run import opened
from revoca.evaluation.trial import trial
from revoca.training.plan import TrainingPlan
from revoca_core.data.training_set import TrainingSet
from revoca_core.images.reading import read_image
from revoca_core.nn.startup import start_tensorflow
from timings.clock import Runs, row, seconds

TORCHVISION = """
import statistics, time, torch, torchvision
from torchvision.models.detection import FasterRCNN, backbone_utils
backbone = backbone_utils.resnet_fpn_backbone(backbone_name="resnet18", weights=None)
model = FasterRCNN(backbone, num_classes=5, min_size=512, max_size=512).eval()
times = []
with torch.inference_mode():
    for _ in range(4):
        begun = time.perf_counter()
        model([torch.rand(3, 384, 512)] * 2)
        times.append((time.perf_counter() - begun) / 2)
print(statistics.median(times[1:]))
"""


def probes(path: Path, count: int):
    """The run's pipeline, its gallery, and some of its probes."""
    run = revoca.load(path)
    found = trial(opened(run))
    with opened(run).reading() as contents:
        gallery = opened(run).gallery(found.pipeline, contents.rows())
    chosen = found.probes[:: len(found.probes) // count][:count]
    return found.pipeline, gallery, found.pipeline.read([probe.files for probe in chosen])


def exported(path: Path):
    """The run's export, loaded: its signature for pixels."""
    import tensorflow as tf

    with tempfile.TemporaryDirectory() as folder:
        model = tf.saved_model.load(str(revoca.load(path).export(folder)[0]))
    return lambda **inputs: model.signatures["serving_default"](**inputs)


def dse(runs: Runs) -> Iterator[str]:
    paper, gallery, samples = probes(runs.dse_paper, 48)
    _, prepare, every_crop = revoca.load(runs.dse_paper).keras_model().layers
    from dse_tf.crops import Crops
    from dse_tf.hashing.codes import digests

    def plain(batch: int, faces=samples) -> list[bytes]:
        crops = Crops(56)(prepare(faces.pixels[:, 0, ..., None].astype(np.float32)))
        logits = every_crop.network.predict(crops, batch_size=batch, verbose=0)
        return [hashlib.sha256(np.packbits(bits)).digest() for bits in logits > 0]

    checked = probes(runs.dse_paper, 200)[2]
    ours = digests(paper.vectors(checked)[..., :-1].reshape(200 * 162, -1))
    theirs = [digest for chunk in checked.chunks(20) for digest in plain(162, chunk)]
    same = sum(map(bytes.__eq__, ours, theirs))
    scores = [gallery.count(gallery.find(hashes).reshape(200, 162)) for hashes in (ours, theirs)]
    alike = np.equal(*scores).all(axis=1).sum()

    fast, door, many = probes(runs.dse, 400)
    served = exported(runs.dse)
    works = {
        f"DSE `paper` (equal digests: {same:,} of {len(ours):,}; equal scores: {alike} of 200 faces)": (
            48,
            lambda: gallery.score(paper.vectors(samples)),
        ),
        "DSE `fast`": (400, lambda: [door.score(fast.vectors(chunk)) for chunk in many.chunks()]),
        "DSE `fast`, one face alone": (1, lambda: door.score(fast.vectors(many[:1]))),
        "DSE `fast`, SavedModel": (32, lambda: served(pixels=many.pixels[:32, 0, ..., None])),
    }
    baselines = [functools.partial(plain, batch) for batch in (54, 162, 324)]
    yield from compared(
        works, "the `paper` network's 162 crops through `predict`, then hashlib", 48, baselines
    )


def fdfnet(runs: Runs) -> Iterator[str]:
    (paper, _, samples), (fast, gallery, _) = probes(runs.fdfnet_paper, 1024), probes(runs.fdfnet, 1)
    model, served, pixels = (
        revoca.load(runs.fdfnet_paper).keras_model(),
        exported(runs.fdfnet),
        samples.pixels[:, 0, ..., None],
    )
    keys = np.repeat(fast.protector.hasher.keys(gallery.tokens[:1], 0)[None], 128, axis=0).astype(np.int32)
    works = {
        "FDFNet `paper`": (1024, lambda: paper.vectors(samples)),
        "FDFNet `fast`": (1024, lambda: fast.vectors(samples)),
        "FDFNet `fast`, one knuckle alone": (1, lambda: fast.vectors(samples[:1])),
        "FDFNet `fast`, SavedModel, with the hash": (
            128,
            lambda: served(pixels=pixels[:128], projection=keys),
        ),
    }
    floats = pixels.astype(np.float32)
    baselines = [functools.partial(model.predict, floats, batch, verbose=0) for batch in (16, 32, 128)]
    yield from compared(works, "the `paper` network through `predict`", 1024, baselines)


def compared(works, baseline: str, images: int, baselines) -> Iterator[str]:
    """A row for each work, by the image. The baseline counts at the best of its batch sizes."""
    times = seconds(*(work for _, work in works.values()), *baselines)
    for (name, (count, _)), ours in zip(works.items(), times, strict=False):
        yield row(name, ours / count, baseline, min(times[len(works) :]) / images)


def detector(runs: Runs) -> Iterator[str]:
    theirs = float(subprocess.check_output([runs.torch_python, "-c", TORCHVISION]))
    photo = read_image(next((runs.data / "polyu_hands").glob("*.jpg")), "RGB")
    found, served = revoca.load(runs.detector).detector, exported(runs.detector)
    pixels, large = np.asarray(photo)[None], photo.resize((8160, 6120))
    works = {
        "Detection, 2 megapixels": lambda: found.detect(photo),
        "Detection, 2 megapixels, SavedModel": lambda: served(pixels=pixels),
        "Detection, 50 megapixels": lambda: found.detect(large),
    }
    for name, ours in zip(works, seconds(*works.values(), rounds=10), strict=True):
        yield row(name, ours, "torchvision's Faster R-CNN, ResNet-18 FPN, untrained", theirs)


def training(runs: Runs) -> Iterator[str]:
    start_tensorflow()
    from revoca_core.nn.trainer import Task, Trainer
    from roi_detector.network.faster_rcnn import FasterRCNN
    from roi_detector.recipe import RECIPES
    from roi_detector.training.examples import Batches
    from roi_detector.training.fit import example_of
    from roi_detector.yolo.sets import read_yolo

    def measure(name: str, task: Task, recipe) -> str:
        trainer = Trainer()
        step, batches = trainer.step_function(*trainer.prepare(task, recipe)), trainer.batches(task, recipe)
        cached = next(batches)
        ours, theirs = seconds(
            lambda: [float(step(next(batches))) for _ in range(20)],
            lambda: [float(step(cached)) for _ in range(20)],
            rounds=7,
        )
        return row(f"Training step, {name}", ours / 20, "the step on one cached batch", theirs / 20)

    for name, path in (("dse", runs.dse), ("fdfnet", runs.fdfnet)):
        pipeline, _, samples = probes(path, 600)
        data = TrainingSet(
            samples, np.arange(600) // 10, [bytes([n]) for n in range(60)], pipeline.finder.layout, 0
        )
        plan = TrainingPlan.of(opened(path), pipeline.finder)
        yield measure(name, plan.training.task(plan.recipe, data, lambda array: array), plan.recipe)
    boxes, recipe = read_yolo(runs.data / "knuckle_boxes" / "data.yaml"), RECIPES["fast"]
    examples = [example_of(photo, boxes, recipe.size) for photo in boxes.train]
    batches = Batches(examples, list(boxes.classes), recipe)
    yield measure(
        "roi", Task(lambda: FasterRCNN(boxes.classes, recipe.as_json()), len(examples), batches), recipe
    )


GROUPS = {"dse": dse, "fdfnet": fdfnet, "detector": detector, "training": training}
