"""The public-domain portraits in matplotlib's and scikit-image's sample data, and other views of them."""

import functools

from matplotlib.cbook import get_sample_data
from PIL import Image, ImageEnhance, ImageOps
from skimage.data import astronaut


@functools.cache
def portrait(name):
    """That of "grace" or "eileen", 400 pixels a side, with a face of about 150 in the middle."""
    if name == "grace":
        whole = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).crop((10, 0, 510, 500))
    else:
        whole = Image.fromarray(astronaut()).crop((100, 0, 350, 250))
    return whole.resize((400, 400), Image.Resampling.BICUBIC)


def view(name, number):
    """The portrait tilted, in other light and for odd numbers mirrored."""
    tilted = portrait(name).rotate(3 * number - 9, Image.Resampling.BICUBIC)
    lit = ImageEnhance.Brightness(tilted).enhance(1.1 - 0.05 * number)
    return ImageOps.mirror(lit) if number % 2 else lit


def room(size, *people):
    """Each of `people` is a name, the side of their portrait, and its centre as shares of the room's size."""
    photo = Image.new("RGB", size, (120, 110, 100))
    for name, side, (across, down) in people:
        corner = round(across * size[0] - side / 2), round(down * size[1] - side / 2)
        photo.paste(portrait(name).resize((side, side), Image.Resampling.BICUBIC), corner)
    return photo


def write_people(folder, views=5):
    for name in ("eileen", "grace"):
        (folder / name).mkdir(parents=True)
        for number in range(1, views + 1):
            view(name, number).save(folder / name / f"{number}.jpg")
    return folder
