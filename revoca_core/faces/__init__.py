"""The scheme "face": YuNet finds and aligns a face, and SFace encodes it. Nothing here is trained."""
