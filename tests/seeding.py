"""Draws the tests' keys, codes and tokens from a seed."""

import contextlib
import os
import random

import pytest


@contextlib.contextmanager
def seeded_secrets(name):
    """Codes and tokens move every measured rate. In tests they are drawn from a seed, so that none flakes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "urandom", random.Random(name + os.environ.get("TEST_SEED", "")).randbytes)
        yield


class SeededSecrets:
    """A plugin, because the hooks of a conftest would not be called for fixtures of the session's scope."""

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        with seeded_secrets(fixturedef.argname):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        with seeded_secrets(item.name):
            return (yield)
