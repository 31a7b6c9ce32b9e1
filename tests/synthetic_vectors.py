"""Synthetic people as vectors: each has a centre, and their samples scatter around it."""

import io

import numpy as np

QUICK = {
    "commitment": {"kibibytes": 8, "passes": 1},
    "iom": {"matrices": 128},
    "mlp-hash": {"hidden_layers": 1},
}


def samples(person, count=4, length=64, first=0):
    centre = np.random.default_rng(person).normal(size=length)
    noise = [
        np.random.default_rng([person, number, 1]).normal(size=length)
        for number in range(first, first + count)
    ]
    return np.float32(centre + 0.3 * np.array(noise))


def people(numbers, count=4, length=64):
    """The arrays of a vector set."""
    return {
        "vectors": np.concatenate([samples(number, count, length) for number in numbers]),
        "subjects": np.repeat([f"p{number}" for number in numbers], count),
    }


def npy(person, count=1, first=4):
    """As a file's content. By default it is one sample that `people` does not hold."""
    np.save(buffer := io.BytesIO(), samples(person, count, first=first))
    return buffer.getvalue()


def with_everybody(run, data):
    """Under some tokens a look-alike is refused as a duplicate, and tests that count need them all."""
    for name in sorted(set(data["subjects"].tolist()) - set(run.subjects())):
        run.enroll(name, data["vectors"][data["subjects"] == name][:3], allow_duplicate=True)
    return run
