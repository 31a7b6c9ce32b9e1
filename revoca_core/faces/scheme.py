"""The scheme "face"."""

from revoca_core.scheme import Scheme

SCHEME = Scheme(
    name="face",
    title="Pretrained faces",
    split="first",
    shots=lambda samples: min(3, max(samples - 1, 1)),
    takes_faces=True,
    far=0.0001,
)
