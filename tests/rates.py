"""How often a run accepts, counted from `verify` itself."""

import numpy as np

from revoca.api.run import opened
from revoca.evaluation.trial import trial


def accepted_shares(run, strangers):
    """Of the run's own probes, and of the claims that a folder of strangers makes on every subject."""
    photos = sorted(strangers.glob("*/[12].png"))
    own = [run.verify(probe.subject, probe.files) for probe in trial(opened(run)).probes]
    others = [decision for subject in run.subjects() for decision in run.verify_each(subject, photos)]
    return [np.mean([bool(decision) for decision in decisions]) for decisions in (own, others)]
