"""The one training loop. It serves every model, on one device or many."""

from __future__ import annotations

import contextlib
import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from revoca_core.errors import InputError, TrainingError
from revoca_core.nn import devices
from revoca_core.nn.recipe import TrainingRecipe
from revoca_core.storage.arrays import dump_arrays, in_order, load_arrays, numbered
from revoca_core.wording import field, option

log = logging.getLogger("revoca")

_SECONDS_BETWEEN_CHECKPOINTS = 20.0


@dataclass(frozen=True)
class Task:
    """A model and its examples.

    build: makes the model, built and with its loss (by `compile` or `add_loss`).
    examples: how many make an epoch. With none, the model stays as it is built.
    batch: from example indices and a random generator to (x, y), arrays of fixed shapes or dicts of them.
    """

    build: Callable[[], keras.Model]
    examples: int
    batch: Callable[[np.ndarray, np.random.Generator], tuple[Any, Any]]

    def steps(self, recipe: TrainingRecipe) -> int:
        return math.ceil(recipe.epochs * self.examples / recipe.batch_size)


class Checkpoints(Protocol):
    """Keeps the latest checkpoint of each stage."""

    def read(self, stage: str) -> bytes:
        """The stage's checkpoint, or no bytes."""

    def write(self, stage: str, data: bytes) -> None: ...


class Trainer:
    """Trains tasks, and resumes each stage from its checkpoint if it has one.

    `losses` maps each finished stage to its loss at every step.
    """

    def __init__(
        self,
        seed: int = 0,
        checkpoints: Checkpoints | None = None,
        strategy: tf.distribute.Strategy | None = None,
    ) -> None:
        self.seed = seed
        self.checkpoints = checkpoints
        self.strategy = strategy or devices.strategy()
        self.losses: dict[str, list[float]] = {}

    def from_chief(self, array: np.ndarray) -> np.ndarray:
        """The chief's array, on every worker. The others pass one of the same shape."""
        if not isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy):
            return array
        # Collective operations take few types, so the bytes travel as floats.
        sent = np.frombuffer(array.tobytes(), np.uint8).astype(np.float32)
        parts = self.strategy.experimental_distribute_values_from_function(
            lambda context: tf.constant(sent * (context.replica_id_in_sync_group == 0))
        )
        with _workers_present():
            received = self.strategy.reduce("SUM", parts, axis=None).numpy()
        return np.frombuffer(received.astype(np.uint8).tobytes(), array.dtype).reshape(array.shape)

    def bytes_from_chief(self, data: bytes) -> bytes:
        """The chief's bytes, on every worker."""
        length = int(self.from_chief(np.array([len(data)]))[0])
        return self.from_chief(np.frombuffer(data.ljust(length), np.uint8)).tobytes() if length else b""

    def fit(self, task: Task, recipe: TrainingRecipe, stage: str = "model") -> keras.Model:
        """The trained model, in float32. AdamW, with a linear warm-up and a cosine decay."""
        if not (total := task.steps(recipe)):
            keras.utils.set_random_seed(self.seed)
            return _built(task)
        model, optimizer = self.prepare(task, recipe)
        variables = [*model.variables, *optimizer.variables]
        losses = self._restore(stage, variables)
        if len(losses) < total:
            resumed = f", resuming at step {len(losses):,}" if losses else ""
            log.info("Training %s on %s: %s steps%s", stage, devices.describe(self.strategy), total, resumed)
            step = self.step_function(model, optimizer)
            self._run(stage, step, self.batches(task, recipe, len(losses)), total, variables, losses)
        self.losses[stage] = losses
        with _policy("float32"):
            trained = task.build()
        trained.set_weights(model.get_weights())
        return trained

    def prepare(self, task: Task, recipe: TrainingRecipe) -> tuple[keras.Model, keras.Optimizer]:
        """The task's untrained model and its optimiser, on the strategy's devices."""
        total = task.steps(recipe)
        rising = int(recipe.warmup * total)
        schedule = keras.optimizers.schedules.CosineDecay(
            recipe.learning_rate / (rising + 1),
            total - rising,
            warmup_target=recipe.learning_rate if rising else None,
            warmup_steps=rising,
        )
        keras.utils.set_random_seed(self.seed)
        with self.strategy.scope(), _policy(devices.precision()):
            model = _built(task)
            optimizer = keras.optimizers.AdamW(schedule, weight_decay=recipe.weight_decay)
            optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
            if devices.precision() == "mixed_float16":
                optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
            optimizer.build(model.trainable_variables)
            if self.strategy.num_replicas_in_sync > 1:
                # A model with several losses makes variables for them on first use, which replicas cannot.
                x, y = tf.nest.map_structure(
                    lambda array: array if array is None else tf.constant(array),
                    task.batch(np.zeros(1, np.int64), np.random.default_rng(0)),
                )
                model.compute_loss(x=x, y=y, y_pred=model(x))
        return model, optimizer

    def step_function(self, model: keras.Model, optimizer: keras.Optimizer) -> Callable[[Any], tf.Tensor]:
        """A compiled function that trains on one batch and returns its loss."""

        def on_replica(batch: dict[str, Any]) -> tf.Tensor:
            with tf.GradientTape() as tape:
                outputs = model(batch["x"], training=True)
                # Keras divides the loss by the number of replicas, whose gradients are summed.
                loss = model.compute_loss(x=batch["x"], y=batch.get("y"), y_pred=outputs)
                scaled = optimizer.scale_loss(loss)
            optimizer.apply(tape.gradient(scaled, model.trainable_variables), model.trainable_variables)
            return loss

        def step(batch: dict[str, Any]) -> tf.Tensor:
            return self.strategy.reduce("SUM", self.strategy.run(on_replica, (batch,)), axis=None)

        return tf.function(step, autograph=False)

    def batches(self, task: Task, recipe: TrainingRecipe, start: int = 0) -> Iterator[Any]:
        """The batches from step `start` on. They depend on the seed and the step alone, so runs resume."""
        size, replicas = recipe.batch_size, self.strategy.num_replicas_in_sync
        share = math.ceil(size / replicas)

        def generate(worker: int, workers: int) -> Iterator[dict[str, Any]]:
            order = _shuffled(task.examples, self.seed, start * share * replicas, share * replicas)
            for step, indices in enumerate(order, start):
                for replica in np.array_split(np.arange(replicas), workers)[worker]:
                    rng = np.random.default_rng([self.seed, step, replica])
                    x, y = task.batch(indices[replica::replicas], rng)
                    yield {"x": x} if y is None else {"x": x, "y": y}

        def pipeline(context: tf.distribute.InputContext) -> tf.data.Dataset:
            signature = tf.nest.map_structure(lambda a: tf.TensorSpec(a.shape, a.dtype), next(generate(0, 1)))
            dataset = tf.data.Dataset.from_generator(
                lambda: generate(context.input_pipeline_id, context.num_input_pipelines),
                output_signature=signature,
            )
            options = tf.data.Options()
            options.autotune.enabled = False  # the end of a stage would wait up to a minute for its thread
            return dataset.prefetch(2 * replicas).with_options(options)

        return iter(self.strategy.distribute_datasets_from_function(pipeline))

    def _run(
        self,
        stage: str,
        step: Callable[[Any], tf.Tensor],
        batches: Iterator[Any],
        total: int,
        variables: list[keras.Variable],
        losses: list[float],
    ) -> None:
        first = len(losses)
        begun = saved = time.monotonic()
        quiet = None if log.isEnabledFor(logging.INFO) else True
        bar = tqdm(total=total, initial=len(losses), desc=stage, unit="step", disable=quiet, leave=False)
        with bar, _deferred_interrupt() as interrupted, _workers_present():
            while len(losses) < total:
                losses.append(float(step(next(batches))))
                if not math.isfinite(losses[-1]):
                    raise TrainingError(
                        f"the loss turned NaN at step {len(losses)}; train again with a lower "
                        f"{field('learning_rate')}, into another {option('out')}"
                    )
                bar.set_postfix_str(f"loss {losses[-1]:.4f}", refresh=False)
                bar.update()
                due = time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS
                if due and bar.disable:
                    left = (total - len(losses)) * (time.monotonic() - begun) / (len(losses) - first)
                    log.info(
                        "%s: step %d of %d, loss %.4f, %.0f s left",
                        stage,
                        len(losses),
                        total,
                        losses[-1],
                        left,
                    )
                if due or interrupted.is_set() or len(losses) == total:
                    if self.checkpoints is not None:
                        values = numbered("variables", [variable.numpy() for variable in variables])
                        self.checkpoints.write(stage, dump_arrays({"losses": np.array(losses), **values}))
                    saved = time.monotonic()
                if interrupted.is_set():
                    raise KeyboardInterrupt

    def _restore(self, stage: str, variables: list[keras.Variable]) -> list[float]:
        data = self.bytes_from_chief(b"" if self.checkpoints is None else self.checkpoints.read(stage))
        if not data:
            return []
        arrays = load_arrays(data)
        for variable, value in zip(variables, in_order("variables", arrays), strict=True):
            variable.assign(value)
        return list(arrays["losses"].tolist())


def _built(task: Task) -> keras.Model:
    try:
        return task.build()
    except (ValueError, IndexError) as error:
        raise InputError(f"the recipe's network cannot be built ({error}); check its fields") from error


def _shuffled(examples: int, seed: int, start: int, size: int) -> Iterator[np.ndarray]:
    """Runs of `size` indices from position `start` on, through one fresh permutation an epoch."""
    epoch, offset = divmod(start, examples)
    waiting = np.empty(0, np.int64)
    while True:
        waiting = np.concatenate(
            [waiting, np.random.default_rng([seed, epoch]).permutation(examples)[offset:]]
        )
        epoch, offset = epoch + 1, 0
        while len(waiting) >= size:
            yield waiting[:size]
            waiting = waiting[size:]


@contextlib.contextmanager
def _policy(name: str) -> Iterator[None]:
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous)


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turns Ctrl-C into an event, so that the step in hand ends and is saved."""
    event = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield event
        return
    previous = signal.signal(signal.SIGINT, lambda *_: event.set())
    try:
        yield event
    finally:
        signal.signal(signal.SIGINT, previous)


@contextlib.contextmanager
def _workers_present() -> Iterator[None]:
    try:
        yield
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        raise TrainingError(
            f"a worker stopped answering; start every worker again with {option('resume', True)}"
        ) from error
