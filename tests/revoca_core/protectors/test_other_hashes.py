"""IoM and MLP-Hash, against the steps of their papers written out plainly."""

import numpy as np
import pytest
from scipy.stats import kstest

from revoca_core.crypto.streams import gaussian, stream, uniform
from revoca_core.protectors.hashing.iom import IndexOfMax
from revoca_core.protectors.hashing.mlp_hash import MlpHash
from tests.synthetic_vectors import samples

KEY = stream(b"token", "unit 0", 32)


def test_iom_keeps_the_index_of_the_largest_product_and_counts_collisions():
    protector, matrices = IndexOfMax(length=16, matrices=40, choices=5), gaussian(KEY, "iom", (200, 16))

    def hashed(vector):
        return [max(range(5), key=lambda j: matrices[5 * i + j] @ vector) for i in range(40)]

    first, second = samples(0, 2, 16)
    template = protector.enrol(first[None, None], b"token")
    assert list(template[1:]) == hashed(first)
    score = protector.gallery([template], [b"token"]).score(second[None, None]).item()
    assert score == pytest.approx(np.mean(np.equal(hashed(first), hashed(second))))


def test_the_gaussian_stream_is_normal():
    assert kstest(gaussian(b"token", "", (100, 100)).ravel(), "norm").statistic < 0.02


def test_mlp_hash_is_a_perceptron_with_orthonormal_weights_cut_at_its_mean():
    values = vector = samples(0, 1, 12)[0]
    for layer, width in enumerate((24, 24, 24, 32)):
        rows = []
        for row in uniform(KEY, f"layer {layer}", (len(values), width)):
            row = row - sum((row @ earlier) * earlier for earlier in rows)
            rows.append(row / np.linalg.norm(row))
        values = np.maximum(values @ np.array(rows), 0)
    template = MlpHash(length=12, bits=32).enrol(vector[None, None], b"token")
    assert np.unpackbits(np.frombuffer(template[1:], np.uint8)).tolist() == (values > values.mean()).tolist()


@pytest.mark.parametrize(
    ("protector", "expected"),
    [
        (IndexOfMax(length=32, matrices=8), "01040105010e0c0c00"),
        (MlpHash(length=32, bits=64), "01ca844062ae030618"),
    ],
)
def test_a_known_token_gives_a_known_hash(protector, expected):
    """Stored templates depend on these. They may never change."""
    assert protector.enrol(np.cos(np.arange(32, dtype=np.float32))[None, None], b"token").hex() == expected
