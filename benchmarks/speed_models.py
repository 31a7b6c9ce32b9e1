"""The networks, warm: through the Python API and the SavedModel, and in training."""

from __future__ import annotations

import hashlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from speed_timing import Runs, row, seconds

import revoca
from revoca.protocol import trial
from revoca.schemes import scheme_named
from revoca_core.encoder import Encoder
from revoca_core.images import read_image
from revoca_core.quiet import start_tensorflow
from revoca_core.scheme import TrainingSet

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
    """The run's system, its gallery, and some of its probes."""
    run = revoca.load(path)
    found = trial(run)
    with run.store.reading() as contents:
        gallery = run.gallery(contents)[1]
    chosen = found.probes[:: len(found.probes) // count][:count]
    return found.loaded.system, gallery, found.loaded.reader.read([probe.files for probe in chosen])


def in_int8(system) -> Encoder:
    """The same network as `--set precision=int8` would have converted it."""
    model = system.model()
    from revoca_core.lite import convert

    return Encoder(convert(model, "int8"))


def exported(path: Path, folder: str):
    import tensorflow as tf

    return tf.saved_model.load(str(revoca.load(path).export(folder)[0]))


def dse(runs: Runs) -> Iterator[str]:
    system, gallery, samples = probes(runs.dse_paper, 48)
    _, prepare, every_crop = system.model().layers
    from dse_tf.crops import Crops

    def plain() -> list[bytes]:
        crops = Crops(56)(prepare(samples.pixels[:, 0, ..., None].astype(np.float32)))
        logits = every_crop.network.predict(crops, batch_size=324, verbose=0)
        return [hashlib.sha256(np.packbits(bits)).digest() for bits in logits > 0]

    baseline, theirs = "its 162 crops through `predict`, then hashlib", seconds(plain, 2) / len(samples)
    ours = seconds(lambda: gallery.score(system.encoder(samples))) / len(samples)
    yield row("DSE `paper`, a face", ours, baseline, theirs)
    small = in_int8(system)
    accepted = [gallery.score(encode(samples)) >= 0.5 for encode in (small, system.encoder)]
    same = np.all(accepted[0] == accepted[1], axis=1).sum()
    ours = seconds(lambda: gallery.score(small(samples))) / len(samples)
    yield row(
        f"The same in int8 (same decision on half the crops for {same} of {len(samples)})",
        ours,
        "the same",
        theirs,
    )
    system, gallery, samples = probes(runs.dse, 400)
    yield row(
        "DSE `fast`, a face",
        seconds(lambda: gallery.score(system.encoder(samples))) / 400,
        "the same",
        theirs,
    )
    yield row(
        "DSE `fast`, one face alone",
        seconds(lambda: gallery.score(system.encoder(samples[:1])), 20),
        "the same",
        theirs,
    )
    small = in_int8(system)
    yield row("DSE `fast` in int8", seconds(lambda: gallery.score(small(samples))) / 400, "the same", theirs)
    with tempfile.TemporaryDirectory() as folder:
        model, pixels = exported(runs.dse, folder), samples.pixels[:32, 0, ..., None]
        ours = seconds(lambda: model.signatures["serving_default"](pixels=pixels)) / len(pixels)
    yield row("DSE `fast`, a face, SavedModel", ours, "the same", theirs)


def fdfnet(runs: Runs) -> Iterator[str]:
    system, _, samples = probes(runs.fdfnet_paper, 1024)
    model, pixels = system.model(), samples.pixels[:, 0, ..., None]
    theirs = seconds(lambda: model.predict(pixels.astype(np.float32), batch_size=32, verbose=0)) / 1024
    ours = seconds(lambda: system.encoder(samples)) / 1024
    yield row("FDFNet `paper`, a knuckle", ours, "the `paper` network through `predict`", theirs)
    fast, gallery, _ = probes(runs.fdfnet, 1)
    yield row("FDFNet `fast`, a knuckle", seconds(lambda: fast.encoder(samples)) / 1024, "the same", theirs)
    small = in_int8(fast)
    yield row("The same in int8", seconds(lambda: small(samples)) / 1024, "the same", theirs)
    keys = np.repeat(fast.protector.keys(gallery.tokens[:1], 0)[None], 128, axis=0).astype(np.int32)
    with tempfile.TemporaryDirectory() as folder:
        served = exported(runs.fdfnet, folder)
        ours = (
            seconds(lambda: served.signatures["serving_default"](pixels=pixels[:128], projection=keys)) / 128
        )
    yield row("FDFNet `fast`, a knuckle, SavedModel", ours, "the same", theirs)


def detector(runs: Runs) -> Iterator[str]:
    theirs = float(subprocess.check_output([runs.torch_python, "-c", TORCHVISION]))
    photo = read_image(next((runs.data / "polyu_hands").glob("*.jpg")), "RGB")
    found = revoca.load(runs.detector).detector
    baseline = "torchvision's Faster R-CNN, ResNet-18 FPN, untrained"
    yield row("Detection, 2 megapixels", seconds(lambda: found.detect(photo), 10), baseline, theirs)
    with tempfile.TemporaryDirectory() as folder:
        model, pixels = exported(runs.detector, folder), np.asarray(photo)[None]
        ours = seconds(lambda: model.signatures["serving_default"](pixels=pixels), 10)
    yield row("Detection, 2 megapixels, SavedModel", ours, "the same", theirs)
    large = photo.resize((8160, 6120))
    yield row("Detection, 50 megapixels", seconds(lambda: found.detect(large)), "the same", theirs)


def training(runs: Runs) -> Iterator[str]:
    start_tensorflow()
    from revoca_core.training import Task, Trainer
    from roi_detector.examples import Batches
    from roi_detector.fit import example_of
    from roi_detector.network import FasterRCNN
    from roi_detector.recipe import RECIPES
    from roi_detector.yolo import read_yolo

    def measure(name: str, task: Task, recipe) -> str:
        trainer = Trainer()
        step, batches = trainer.step_function(*trainer.prepare(task, recipe)), trainer.batches(task, recipe)
        cached = next(batches)
        theirs = seconds(lambda: [float(step(cached)) for _ in range(10)]) / 10
        ours = seconds(lambda: [float(step(next(batches))) for _ in range(10)]) / 10
        return row(f"Training step, {name}", ours, "the step on one cached batch", theirs)

    for name, path in (("dse", runs.dse), ("fdfnet", runs.fdfnet)):
        system, _, samples = probes(path, 600)
        data = TrainingSet(
            samples, np.arange(600) // 10, [bytes([n]) for n in range(60)], system.design.layout, 0
        )
        recipe = system.design.recipe
        yield measure(name, scheme_named(name).task(recipe, data, lambda array: array), recipe)
    boxes, recipe = read_yolo(runs.data / "knuckle_boxes" / "data.yaml"), RECIPES["fast"]
    examples = [example_of(photo, boxes, recipe.size) for photo in boxes.train]
    batches = Batches(examples, list(boxes.classes), recipe)
    yield measure(
        "roi", Task(lambda: FasterRCNN(boxes.classes, recipe.as_json()), len(examples), batches), recipe
    )


GROUPS = {"dse": dse, "fdfnet": fdfnet, "detector": detector, "training": training}
