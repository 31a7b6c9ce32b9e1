import cv2
import numpy as np
import pytest
from PIL import Image

from revoca.synthetic.hands import draw_hand
from revoca_core.data.samples import PARTS
from revoca_core.errors import RevocaError
from revoca_core.finders.boxes import Boxes
from roi_detector.fingers import Finger, cut_parts, group_fingers, place_fingers

PIXELS, HAND = draw_hand(0, 0)


def turned(angle, zoom=1.0):
    """The hand turned by OpenCV, with boxes of unchanged shape."""
    matrix = cv2.getRotationMatrix2D((192, 192), angle, zoom)
    matrix[:, 2] += 300 * zoom - 192
    pixels = cv2.warpAffine(PIXELS, matrix, (int(600 * zoom),) * 2, flags=cv2.INTER_CUBIC)
    centres = cv2.transform(HAND.centres[None] - 0.5, matrix)[0] + 0.5
    half = HAND.sizes * zoom / 2
    return Image.fromarray(pixels), Boxes.certain(np.hstack([centres - half, centres + half]), HAND.labels)


def flat(fingers):
    return [finger.parts[part] for finger in fingers for part in PARTS]


def without(*rows):
    return HAND.take([row for row in range(12) if row not in rows])


@pytest.mark.parametrize("angle", range(0, 360, 40))
def test_fingers_keep_their_places_whichever_way_the_hand_points(angle):
    _, boxes = turned(angle)
    shuffled = boxes.take(np.random.default_rng(angle).permutation(12))
    np.testing.assert_array_equal(flat(place_fingers(group_fingers(shuffled))), boxes.boxes)


def test_a_single_finger_is_grouped_and_nothing_gives_nothing():
    np.testing.assert_array_equal(flat(group_fingers(HAND.take([3, 4, 5]))), HAND.boxes[3:6])
    assert group_fingers(HAND.take([])) == []


def test_a_thumb_and_stray_boxes_are_left_out():
    thumb = HAND.boxes[[0, 2]] + [-70, 90, -70, 90]
    web = (HAND.boxes[3] + HAND.boxes[6]) / 2
    boxes = Boxes.certain(np.vstack([thumb, web, HAND.boxes]), ("major", "nail", "nail", *HAND.labels))
    np.testing.assert_array_equal(flat(group_fingers(boxes)), HAND.boxes)


def test_a_finger_does_not_borrow_its_neighbours_nail():
    assert [len(finger.parts) for finger in group_fingers(without(5))] == [3, 2, 3, 3]


@pytest.mark.parametrize("row", [3, 4, 6, 7])
def test_a_missed_inner_finger_leaves_its_place_empty(row):
    places = place_fingers(group_fingers(without(row)))
    assert places.pop(row // 3) is None
    np.testing.assert_array_equal(
        flat(places), np.delete(HAND.boxes.reshape(4, 3, 4), row // 3, 0).reshape(9, 4)
    )


@pytest.mark.parametrize("rows", [(0,), (10,), (3, 4, 6, 7), range(12)])
def test_places_are_not_guessed(rows):
    with pytest.raises(RevocaError, match="too few to tell which is which"):
        place_fingers(group_fingers(without(*rows)))


@pytest.mark.parametrize(("angle", "zoom"), [(90, 1), (180, 1), (33, 1), (250, 4)])
def test_crops_do_not_depend_on_pose_or_resolution(angle, zoom):
    image, boxes = turned(angle, zoom)
    crops = cut_parts(image, group_fingers(boxes)[1], (24, 48))
    for part, crop in cut_parts(Image.fromarray(PIXELS), group_fingers(HAND)[1], (24, 48)).items():
        assert (crop.shape, crop.dtype) == ((24, 48), np.uint8)
        assert np.corrcoef(crop.ravel(), crops[part].ravel())[0, 1] > 0.98


def test_crops_point_right_unmirrored_and_antialiased():
    finger = Finger({"major": np.array([400, 700, 600, 900]), "minor": np.array([400, 300, 600, 500])})
    pixels = np.zeros((1000, 1000), np.uint8)
    pixels[:800, :500] = np.indices((800, 500)).sum(0) % 2 * 254  # ahead of the knuckle, on its left
    crop = cut_parts(Image.fromarray(pixels), finger, (24, 48))["major"].astype(int)
    assert abs(crop[:10, 26:] - 127).max() < 6
    assert crop[14:].max() == crop[:, :22].max() == 0
