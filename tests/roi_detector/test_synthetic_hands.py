import numpy as np
from PIL import Image

from revoca.synthetic.hands import draw_hand
from revoca_core.data.samples import PARTS
from roi_detector.fingers import cut_parts, group_fingers


def parts(subject, sample):
    pixels, boxes = draw_hand(subject, sample)
    crops = [cut_parts(Image.fromarray(pixels), finger, (16, 32)) for finger in group_fingers(boxes)]
    return [crop[part].ravel() for crop in crops for part in PARTS]


def test_each_part_looks_most_like_itself_in_another_sample():
    enrolled, probes = (np.vstack([parts(subject, sample) for subject in range(3)]) for sample in (0, 1))
    likeness = np.corrcoef(enrolled, probes)[:36, 36:]
    np.testing.assert_array_equal(likeness.argmax(0), range(36))


def test_the_seed_fixes_the_hand():
    np.testing.assert_array_equal(draw_hand(1, 2, seed=3)[0], draw_hand(1, 2, seed=3)[0])
    assert (draw_hand(1, 2, seed=3)[0] != draw_hand(1, 2, seed=4)[0]).any()
