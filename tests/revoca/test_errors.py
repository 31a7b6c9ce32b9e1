"""Errors have classes that a caller can tell apart, and only the command line words them as flags."""

import pickle

import pytest

import revoca


def test_each_kind_of_failure_has_its_own_class(fdfnet, knuckles, tmp_path):
    image = knuckles / "knuckle-0" / "1.png"

    def without_its_model():
        next(fdfnet.path.glob("model-*")).unlink()
        revoca.load(fdfnet.path).identify(image)

    def without_a_journal():
        (fdfnet.path / "vault.sqlite-journal").symlink_to("nowhere")
        fdfnet.enroll("new", image, allow_duplicate=True)

    calls = {
        revoca.InputError: lambda: fdfnet.calibrate(far=2),
        revoca.ImageError: lambda: fdfnet.identify_each([b"no image", image, "gone.png"]),
        revoca.RefusedError: lambda: fdfnet.enroll("alias", image),
        revoca.NotEnrolledError: lambda: fdfnet.verify("somebody else", image),
        revoca.AlreadyEnrolledError: lambda: fdfnet.enroll("knuckle-0", image),
        revoca.NotCalibratedError: lambda: fdfnet.calibrate(far=1e-9),
        revoca.UnsupportedError: lambda: fdfnet.detect(image),
        revoca.MasterKeyError: lambda: revoca.load(fdfnet.path, key_file=tmp_path / "lost.key"),
        revoca.UnavailableError: without_a_journal,
        revoca.TamperedError: without_its_model,
    }
    for kind, call in calls.items():
        with pytest.raises(kind) as raised:
            call()
        others = tuple(other for other in calls if not issubclass(kind, other))
        assert not isinstance(raised.value, others) and "--" not in str(raised.value)
        assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_one_message_names_a_flag_in_a_command_and_a_keyword_in_python(fdfnet, knuckles, refused):
    image, name = knuckles / "knuckle-0" / "1.png", "`replace=True` --far"
    fdfnet.enroll(name, image, allow_duplicate=True)
    assert refused("enroll", fdfnet.path, name, image) == (
        f"revoca: {name!r} is enrolled already; add --replace to re-issue the template"
    )
    with pytest.raises(revoca.AlreadyEnrolledError, match="already; add `replace=True` to re-issue"):
        fdfnet.enroll(name, image)
    assert refused("revoke", fdfnet.path, "zzz").endswith("`revoca list RUN` shows who is")
    with pytest.raises(revoca.NotEnrolledError, match=r"`run\.subjects\(\)` shows who is"):
        fdfnet.revoke("zzz")
