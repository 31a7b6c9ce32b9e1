"""The scheme "vectors"."""

from revoca_core.scheme import Scheme

SCHEME = Scheme(
    name="vectors", title="Your own vectors", split="first", shots=lambda samples: (samples + 1) // 2
)
