import random

import pytest

from revoca_core.vault import transaction


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("size", [33, 257, 3084])
def test_no_history_of_changes_leaves_a_copy_of_an_old_row(size, seed, tmp_path):
    rng, path, live, gone = random.Random(seed), tmp_path / "vault.sqlite", {}, []
    with transaction(path, write=True, create=True) as vault:
        for step in range(400):
            subject = str(rng.randrange(150))
            gone += live.pop(subject, ())
            if step > 150 and rng.random() < 0.7:
                vault.remove([subject])
            else:
                live[subject] = rng.randbytes(16), rng.randbytes(size), rng.randbytes(28)
                vault.put([(subject, *live[subject])])
        assert {subject: tuple(values) for subject, *values in vault.rows()} == live
    data = path.read_bytes()
    assert gone and not any(value[:16] in data or value[-16:] in data for value in gone)
