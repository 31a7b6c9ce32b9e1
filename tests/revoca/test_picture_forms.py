"""Every form in which the API and the commands take pictures, and that no message repeats one."""

import base64
import io
import json
import os
import threading
import traceback
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import revoca
from revoca import RevocaError
from revoca_core.data.datasets import scan
from roi_detector.yolo.sets import read_yolo


def data_url(path):
    return "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()


def turned(path):
    buffer, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.open(path).rotate(90, expand=True).save(buffer, "PNG", exif=exif)
    return buffer  # which stands at its end


def fifo(path, before=lambda: None):
    """A named pipe that gives this file's bytes, once."""
    os.mkfifo(pipe := Path(f"pipe-{len(list(Path().glob('pipe-*')))}").absolute())

    def write():
        with open(pipe, "wb") as file:
            before()
            file.write(path.read_bytes())

    threading.Thread(target=write, daemon=True).start()
    return pipe


class Trickle:
    """As little of a file as there can be, which gives less than it is asked for, as a socket does."""

    def __init__(self, path):
        self._content = io.BytesIO(path.read_bytes())

    def read(self, size):
        return self._content.read(min(size, 999))


FORMS = {
    "text": str,
    "bytes": Path.read_bytes,
    "bytearray": lambda path: bytearray(path.read_bytes()),
    "memoryview": lambda path: memoryview(path.read_bytes()),
    "array": lambda path: np.asarray(Image.open(path)),
    "PIL image": lambda path: Image.open(turned(path)),
    "buffer": turned,
    "stream": Trickle,
    "data URL": lambda path: data_url(path) + "\n",
    "pipe": fifo,
    "generator": lambda path: (one for one in [turned(path)]),
    "glob": lambda path: path.parent.glob(path.name),
}


@pytest.fixture
def knuckle(pinned):
    return pinned / "knuckles" / "knuckle-0" / "1.png"


@pytest.fixture
def run(pinned):
    return revoca.load(pinned / "fast")


@pytest.fixture
def pipe_in(monkeypatch):
    return lambda data: monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_is_one_image_with_the_files_score(form, run, knuckle):
    decisions = [
        run.verify("knuckle-0", form(knuckle)),
        *run.verify_each("knuckle-0", form(knuckle)),
        run.identify(form(knuckle)),
        *run.identify_each(form(knuckle)),
    ]
    score = run.verify("knuckle-0", knuckle).score
    assert [(d.subject, d.score) for d in decisions] == [("knuckle-0", pytest.approx(score))] * 4
    assert all(len(decision.image) < 200 for decision in decisions)


def test_enrolment_and_parts_take_every_form(run, knuckle):
    forms = ("bytearray", "array", "PIL image", "buffer", "stream", "data URL", "pipe", "text")
    pictures = [(FORMS[form], knuckle.with_stem(str(number))) for number, form in enumerate(forms, 1)]
    run.enroll("knuckle-0", (form(path) for form, path in pictures), replace=True)
    as_parts = run.verify_each("knuckle-0", ({"image": form(path)} for form, path in pictures))
    as_files = run.verify_each("knuckle-0", [path for _, path in pictures])
    assert all(as_files) and [d.score for d in as_parts] == [d.score for d in as_files]


def test_detect_takes_every_form(pinned):
    detector, photo = revoca.load(pinned / "detector"), pinned / "hands" / "hand-0" / "1.jpg"
    for form in ("PIL image", "buffer", "data URL", "glob"):
        np.testing.assert_array_equal(detector.detect(FORMS[form](photo)).boxes, detector.detect(photo).boxes)


def test_a_generator_may_close_or_refill_what_it_has_yielded(run, pinned):
    paths = [pinned / "knuckles" / f"knuckle-{number}" / "1.png" for number in range(2)]

    def pictures():
        frame = np.array(Image.open(paths[0]))
        for path in paths:
            with open(path, "rb") as file:
                yield file
            with Image.open(path) as image:
                yield image
                frame[:] = image
            yield frame

    assert [d.subject for d in run.identify_each(pictures())] == ["knuckle-0"] * 3 + ["knuckle-1"] * 3


def test_a_call_for_one_image_refuses_several_or_none(run, knuckle):
    for images, got in ((knuckle.parent.glob("*.png"), "several"), ([], "none")):
        with pytest.raises(RevocaError, match=f"one image, and got {got}"):
            run.verify("knuckle-0", images)


def test_a_revocation_counts_while_a_pipe_is_awaited(run, knuckle):
    with pytest.raises(RevocaError, match="not enrolled"):
        run.verify_each("knuckle-0", [fifo(knuckle, before=lambda: run.revoke("knuckle-0"))])


def test_streams_that_give_no_image_are_refused_with_the_cause(run, knuckle):
    with open(knuckle) as text, pytest.raises(RevocaError, match=r"1\.png: .* binary mode"):
        run.identify(text)
    for source, cause in ((text, "closed"), (io.BytesIO(), "empty"), ("/dev/zero", "over 256 MB")):
        with pytest.raises(RevocaError, match=cause):
            run.identify(source)


def test_dse_enrols_only_from_files_that_stay(pinned):
    dse, faces = revoca.load(pinned / "dse"), [pinned / "faces" / "face-0" / f"{n}.png" for n in range(1, 9)]
    with open(faces[0], "rb") as file:
        for first in (fifo(faces[0]), f"/dev/fd/{file.fileno()}", data_url(faces[0]), Image.open(faces[0])):
            with pytest.raises(RevocaError, match="not a file that stays"):
                dse.enroll("face-0", [first, *faces[1:]], replace=True)


def test_the_commands_read_standard_input_and_pipes(run, knuckle, pipe_in, command, refused):
    pipe_in(knuckle.read_bytes())
    others = [fifo(knuckle.with_stem(str(number))) for number in range(2, 9)]
    assert command("enroll", run.path, "knuckle-0", "-", *others, "--replace")[0] == 0
    for words in (("verify", run.path, "knuckle-0"), ("identify", run.path)):
        pipe_in(knuckle.read_bytes())
        status, output, _ = command(*words, "-", pipe := fifo(knuckle), knuckle, "--json")
        rows = [json.loads(line) for line in output.splitlines()]
        assert status == 0 and [row["image"] for row in rows] == ["-", str(pipe), str(knuckle)]
        assert len({row["score"] for row in rows}) == 1
    assert "give `-` once" in refused("identify", run.path, "-", "-")
    pipe_in(b"")
    assert "-: empty" in refused("identify", run.path, "-")


def test_detect_writes_everything_from_piped_photos(pinned, pipe_in, command):
    first, second, third = sorted(pinned.glob("hands/hand-0/[123].jpg"))
    pipe_in(first.read_bytes())
    folders = ("--draw=drawn", "--crops=crops", "--labels=labels", "--subject=ada")
    status, output, _ = command("detect", pinned / "detector", "-", fifo(second), data_url(third), *folders)
    assert status == 0 and "base64" not in output
    assert sorted(path.name for path in Path("drawn").iterdir()) == [f"piped-{n}.boxes.jpg" for n in "123"]
    assert len(read_yolo("labels").train) == 3 and len(scan("crops").samples) == 12
    status, _, errors = command("detect", pinned / "detector", fifo(first), "--crops=more")
    assert status == 2 and "add --subject NAME" in errors and not Path("more").exists()


def spellings(path):
    data = path.read_bytes()
    return {
        "data URL": data_url(path),
        "cut data URL": data_url(path)[:1001],
        "data URL as a path": Path(data_url(path)),
        "base64": base64.b64encode(data).decode(),
        "base64 bytes": base64.b64encode(data),
        "URL-safe base64": base64.urlsafe_b64encode(data).decode(),
        "wrapped base64": base64.encodebytes(data).decode(),
        "hexadecimal": data.hex(),
        "bytes": data,
        "printed bytes": str(data),
        "bytes as text": data.decode("latin-1"),
        "rows": np.asarray(Image.open(path)).tolist(),
    }


def test_no_error_repeats_a_picture(run, knuckle):
    calls = {
        "as the subject": lambda picture: run.verify(picture, "knuckle-0"),
        "as the newcomer": lambda picture: run.enroll(picture, knuckle),
        "to revoke": run.revoke,
        "as an image": lambda picture: run.identify_each([picture, "gone.png"]),
        "as the run": revoca.load,
        "as the key": lambda picture: revoca.load(run.path, key_file=picture),
        "as the new key": run.rekey,
        "as strangers": lambda picture: run.calibrate(strangers=picture),
        "as the data": lambda picture: revoca.evaluate(run, data=picture),
        "as the detector's data": lambda picture: revoca.train("roi", picture, "new"),
        "as the new run": lambda picture: revoca.train("fdfnet", knuckle.parents[1], picture),
        "as the report's folder": lambda picture: revoca.evaluate(run, out=picture),
        "as the audit's folder": lambda picture: run.audit(out=picture),
        "as the export's folder": run.export,
        "as a part": lambda picture: run.identify({picture if isinstance(picture, str) else 0: knuckle}),
    }
    for name, picture in spellings(knuckle).items():
        for role, call in calls.items():
            with pytest.raises(RevocaError) as raised:
                call(picture)
            assert len(str(raised.value)) < 300, (name, role)
            assert len("".join(traceback.format_exception(raised.value))) < 4000, (name, role)


def test_no_command_repeats_a_picture(run, knuckle, refused):
    url, lines = data_url(knuckle), base64.encodebytes(knuckle.read_bytes()).decode().split()
    for words in (
        ("verify", run.path, url, "knuckle-0"),
        ("verify", url, "knuckle-0", knuckle),
        ("verify", run.path, "knuckle-0", *lines),
        ("list", run.path, *lines),
        ("list", run.path, url),
        (url,),
        *(("evaluate", run.path, flag, url) for flag in ("--out", "--data", "--strangers", "--bits")),
        *(("detect", run.path, knuckle, flag, url) for flag in ("--draw", "--crops", "--subject")),
        *(
            ("train", "dse", "--data", knuckle.parents[1], "--out", "new", flag, url)
            for flag in ("--recipe", "--shots", "--set", "--detector")
        ),
        ("demo", "--out", url),
    ):
        message = refused(*words)
        assert not any(line[:40] in message for line in lines[:-1])


def test_long_names_and_paths_are_still_shown(run, knuckle, tmp_path):
    hashed = base64.b64encode(bytes(range(64))).decode()
    with pytest.raises(RevocaError, match=f"{hashed[:40]}.* is not enrolled"):
        run.verify(hashed, knuckle)
    (deep := tmp_path.joinpath(*["d" * 100] * 3)).mkdir(parents=True)
    (deep / "a.png").symlink_to(knuckle)
    assert run.identify(deep / "a.png").image == str(deep / "a.png")
    assert revoca.evaluate(run, out=deep / "new" / "report").report.is_relative_to(deep)
