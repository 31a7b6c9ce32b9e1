"""Whether an export decides as `verify` does, on 200 real probes a scheme.

The SavedModel gets each file's own bytes, or its pixels, as a server would. Run security.py first.
"""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from support.harness import flags, table

import revoca
from revoca.api.run import opened
from revoca.evaluation.trial import trial
from revoca_core.nn.startup import start_tensorflow

PROBES = 200


def compare(path: Path) -> Iterator[list[object]]:
    """Each probe claims its own subject, and then the next one."""
    import tensorflow as tf

    run = revoca.load(path)
    found = trial(opened(run))
    with tempfile.TemporaryDirectory() as folder:
        served = tf.saved_model.load(str(run.export(folder)[0]))
    pipeline, same, gaps, accepts, digests = found.pipeline, 0, [], 0, []
    for index in np.linspace(0, len(found.probes) - 1, PROBES).astype(int):
        (image,) = found.probes[index].files.values()

        def ask(regions, inputs, image=image):
            further = {name: value.astype(np.int32) for name, value in inputs.items()}
            outputs = served.signatures["encoded"](image_bytes=tf.constant([image.read_bytes()]), **further)
            return {
                k: v.numpy().astype(str) if v.dtype == tf.string else v.numpy() for k, v in outputs.items()
            }

        for subject in (
            found.subjects[(found.owners[index] + step) % len(found.subjects)] for step in (0, 1)
        ):
            with opened(run).reading() as contents:
                row = contents.row(subject)
            gallery = pipeline.protector.gallery([row.template], [opened(run).token(row.nonce)])
            score = pipeline.protector.score_served(gallery, ask, np.ones(1, bool))[0, 0]
            local = run.verify(subject, image)
            same, accepts = same + ((score >= local.threshold) == local.accepted), accepts + local.accepted
            gaps.append(abs(score - local.score))
        if opened(run).kind == "dse":
            logits = pipeline.vectors(pipeline.read([image]))[0, 0, :, :-1]
            expected = [hashlib.sha256(np.packbits(bits)).hexdigest() for bits in logits > 0]
            digests.extend(ask(None, {})["digests"][0] == expected)
    equal = f"{sum(digests):,} of {len(digests):,}" if digests else ""
    yield [path.name, f"{same} of {len(gaps)}", accepts, f"{max(gaps):.4f}", equal]


def main() -> None:
    work = flags(__doc__).parse_args().work
    start_tensorflow()
    header = [
        "Run",
        "Same decisions",
        "Accepts among them",
        "Largest gap in score",
        "Digests equal to hashlib's",
    ]
    table(header, (row for name in ("pie-door", "fkp-half") for row in compare(work / name)))


if __name__ == "__main__":
    main()
