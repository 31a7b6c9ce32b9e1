import numpy as np
import pytest
from scipy import ndimage

from revoca.synthetic.faces import draw_face
from revoca_core.nn.augmentation import RandomDistortion
from revoca_core.nn.layers import LocalContrast
from revoca_core.nn.margin import MarginLoss

FACE = draw_face(0, 0)[None, :, 8:88, None].astype(np.float32)


def test_local_contrast_agrees_with_scipy():
    def blur(image, sigma):
        inside = ndimage.gaussian_filter(np.ones_like(image), sigma, mode="constant")
        return ndimage.gaussian_filter(image, sigma, mode="constant") / inside

    light = (FACE[0, ..., 0] / 255) ** 0.3
    detail = light - blur(light, 2)
    deviation = np.sqrt(blur(detail**2, 3))
    expected = detail / (deviation + deviation.mean() / 4 + 1e-4)
    assert np.abs(LocalContrast(0.3, 2, 3)(FACE)[0, ..., 0] - expected).max() < 0.01


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_image_stays_blank(level):
    assert np.abs(LocalContrast(0.3, 2, 3)(np.full_like(FACE, level))).max() < 0.01


def test_distortion_is_the_identity_at_rest_and_with_no_limits():
    assert np.array_equal(RandomDistortion(rotation=10, noise=1)(FACE), FACE)
    assert np.abs(RandomDistortion()(FACE, training=True) - FACE).max() < 0.01


def test_distortion_keeps_to_its_limits():
    dots = np.zeros((200, 41, 61, 1), np.float32)
    dots[:, 20, 30] = 1
    moved = RandomDistortion(shift=(0.1, 0.2), seed=0)(dots, training=True).numpy()
    reach = np.abs([np.subtract(ndimage.center_of_mass(image[..., 0]), (20, 30)) for image in moved]).max(
        axis=0
    )
    assert reach == pytest.approx([4.1, 12.2], rel=0.05)


def test_the_margin_loss_by_hand():
    cosines = np.float32([[0.8, 0.1]])
    assert float(MarginLoss(10, 0.3)(np.array([0]), cosines)) == pytest.approx(
        np.log(1 + np.exp(1 - 5)), rel=1e-4
    )
    nobody = MarginLoss(10, 0.3, nobody=0.4)(np.array([2]), cosines)
    assert float(nobody) == pytest.approx(np.log(np.exp(8) + 2 * np.e) - 1)
