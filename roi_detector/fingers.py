"""Groups boxes into fingers, gives each finger its place on the hand, and cuts out its parts.

The limits here are anatomy. Unless they say otherwise they are in spans: the distance from a finger's
major knuckle to its minor knuckle. No rule refers to the image's axes, so a hand may point any way.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from revoca_core.data.samples import PARTS
from revoca_core.errors import RefusedError
from revoca_core.finders.boxes import Boxes
from revoca_core.finders.finder import NOTHING_FOUND, SEVERAL_FOUND

PLACES = 4

_SPAN = (0.6, 1.6, 3.5)  # least, usual and most, in sides of the knuckles' boxes
_NAIL_AHEAD = (0.15, 0.6, 1.3)  # least, usual and most, past the minor knuckle
_NAIL_ASIDE = 0.35
_FAN = math.radians(70)  # how far a finger may point from the hand's direction
_GAP = 1.6  # a gap this many times the other one has room for a missed finger
_BREADTH = {"major": 0.32, "minor": 0.28, "nail": 0.26}  # of a crop across the finger, in finger lengths


@dataclass(frozen=True, eq=False)
class Finger:
    """The box (x1, y1, x2, y2) of each part found. Both knuckles are always there; the nail may not be."""

    parts: dict[str, np.ndarray]

    def centre(self, part: str) -> np.ndarray:
        return (self.parts[part][:2] + self.parts[part][2:]) / 2

    @property
    def tip(self) -> np.ndarray:
        """The centre of the nail, or where a missed nail usually lies."""
        if "nail" in self.parts:
            return self.centre("nail")
        return self.centre("minor") + _NAIL_AHEAD[1] * (self.centre("minor") - self.centre("major"))

    @property
    def length(self) -> float:
        """From the major knuckle to the tip."""
        return math.dist(self.centre("major"), self.tip)

    @property
    def direction(self) -> np.ndarray:
        """The unit vector towards the tip."""
        return (self.tip - self.centre("major")) / self.length


def group_fingers(boxes: Boxes) -> list[Finger]:
    """The fingers of one hand, at most four, from left to right when they point up.

    A finger is a major and a minor knuckle, with the nail in line with them if there is one. A thumb
    has one knuckle, so it is left out.
    """
    found = {part: boxes.named(part) for part in PARTS}
    candidates = _candidates(*found.values())
    # The best finger may still pair the knuckles of two neighbours, so each candidate gets to go first.
    hands = (_hand([first, *candidates]) for first in candidates)
    best = max(hands, key=lambda hand: sum(candidate.merit for candidate in hand), default=[])
    fingers = [Finger({part: found[part].boxes[row] for part, row in chosen.rows}) for chosen in best]
    return [fingers[index] for index in np.argsort(_across(fingers))] if fingers else []


def shows_another_hand(boxes: Boxes, fingers: Sequence[Finger]) -> bool:
    """Whether the boxes that these fingers leave over make most of a further hand."""
    used = {box.tobytes() for finger in fingers for box in finger.parts.values()}
    rest = boxes.take([row for row, box in enumerate(boxes.boxes) if box.tobytes() not in used])
    return len(group_fingers(rest)) >= PLACES - 1


def places_for(counts: Sequence[int]) -> int:
    """4 for photos of whole hands and 1 for single fingers, from how many fingers each photo showed."""
    return PLACES if np.median(counts) > 2 else 1


def one_finger(fingers: Sequence[Finger]) -> list[Finger | None]:
    """The single place of a photo that should show one finger."""
    if len(fingers) != 1:
        raise RefusedError(
            f"found both knuckles of {len(fingers)} fingers; show exactly one finger",
            SEVERAL_FOUND if fingers else NOTHING_FOUND,
        )
    return [*fingers]


def place_fingers(fingers: Sequence[Finger]) -> list[Finger | None]:
    """The four places of a hand, from `group_fingers`' result. A missed finger's place holds None.

    The index finger of a right hand is at place 0, and of a left hand at place 3. Places are never
    guessed: with an outer finger missed, or more than one, they cannot be told.
    """
    places: list[Finger | None] = list(fingers)
    if len(fingers) == PLACES - 1:
        gaps = [math.dist(a.centre("major"), b.centre("major")) for a, b in itertools.pairwise(fingers)]
        if max(gaps) >= _GAP * min(gaps):
            places.insert(int(np.argmax(gaps)) + 1, None)
    if len(places) != PLACES:
        raise RefusedError(
            f"found both knuckles of {len(fingers)} of the hand's {PLACES} fingers, too few to tell which is "
            "which; show the whole back of the hand, with the fingers apart",
            NOTHING_FOUND,
        )
    return places


def cut_parts(image: Image.Image, finger: Finger, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Each part found as a uint8 crop of (height, width) or (height, width, 3), with the tip to the right.

    Only the boxes' centres are used. The scale comes from the finger's length, because the size of a
    box varies from photo to photo and with the way the hand points.
    """
    height, width, *colour = shape
    crops = {}
    for part in finger.parts:
        step = _BREADTH[part] * finger.length / height
        # Turning does not filter, so it is done at the photo's resolution and the result is then reduced.
        fine = math.ceil(step)
        axes = np.column_stack([finger.direction, _right(finger.direction)]) * step
        corners = (
            finger.centre(part)
            + np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) * (width, height) @ axes.T / 2
        )
        quad = (Image.Transform.QUAD, corners.ravel().tolist(), Image.Resampling.BICUBIC)
        turned = image.transform((width * fine, height * fine), *quad).convert("RGB" if colour else "L")
        crops[part] = np.asarray(turned.resize((width, height), Image.Resampling.BICUBIC))
    return crops


@dataclass(frozen=True, eq=False)
class _Candidate:
    merit: float
    rows: tuple[tuple[str, int], ...]  # each part, and its row among the boxes of that part
    direction: np.ndarray


def _candidates(majors: Boxes, minors: Boxes, nails: Boxes) -> list[_Candidate]:
    """Every way to make a finger, best first. Merit is the parts' scores, less for an unusual shape."""
    candidates = []
    for major, minor in itertools.product(range(len(majors)), range(len(minors))):
        line = minors.centres[minor] - majors.centres[major]
        span, side = float(np.linalg.norm(line)), np.mean([majors.sizes[major], minors.sizes[minor]])
        if not _SPAN[0] * side < span < _SPAN[2] * side:
            continue
        direction, rows = line / span, (("major", major), ("minor", minor))
        merit = (majors.scores[major] + minors.scores[minor]) / (1 + math.log(span / side / _SPAN[1]) ** 2)
        candidates.append(_Candidate(merit, rows, direction))
        offsets = (nails.centres - minors.centres[minor]) / span
        for nail, (ahead, aside) in enumerate(
            zip(offsets @ direction, offsets @ _right(direction), strict=True)
        ):
            if _NAIL_AHEAD[0] < ahead < _NAIL_AHEAD[2] and abs(aside) < _NAIL_ASIDE:
                fit = 1 / (1 + (ahead - _NAIL_AHEAD[1]) ** 2 + (aside / _NAIL_ASIDE) ** 2)
                candidates.append(
                    _Candidate(merit + nails.scores[nail] * fit, (*rows, ("nail", nail)), direction)
                )
    return sorted(candidates, key=lambda candidate: -candidate.merit)


def _hand(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """Takes candidates in order, if they share no box with those taken and point their way."""
    hand, used, heading = [candidates[0]], set(candidates[0].rows), candidates[0].direction
    for candidate in candidates:
        if len(hand) == PLACES:
            break
        if used.isdisjoint(candidate.rows) and candidate.direction @ heading > math.cos(_FAN) * math.hypot(
            *heading
        ):
            hand.append(candidate)
            used.update(candidate.rows)
            heading = heading + candidate.direction
    return hand


def _across(fingers: Sequence[Finger]) -> list[float]:
    right = _right(np.sum([finger.direction for finger in fingers], 0))
    return [finger.centre("major") @ right for finger in fingers]


def _right(direction: np.ndarray) -> np.ndarray:
    """A quarter turn clockwise, as the image is seen."""
    return np.array([-direction[1], direction[0]])
