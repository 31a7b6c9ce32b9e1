"""The commands' flags and help."""

from __future__ import annotations

import argparse
import os
import re
from typing import Any, NoReturn

from revoca.pipeline.schemes import DETECTOR, SCHEMES
from revoca.version import __version__
from revoca_core.names import quoted
from revoca_core.paths import spells_picture, without_passwords


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse quotes the arguments that it cannot place, and one may be a picture or a line of one.
        message = re.sub(
            r"\S{60,}",
            lambda word: word[0] if os.path.lexists(word[0]) else quoted(word[0]),
            without_passwords(message),
        )
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")


def parser() -> argparse.ArgumentParser:
    top = _Parser(
        "revoca",
        description="Biometric templates that are stored like password hashes and revoked like passwords.",
        epilog="Exit status: 0 done or accepted, 1 rejected or no match, 2 error. Start with `revoca init`.",
    )
    top.add_argument("--version", action="version", version=f"revoca {__version__}")
    group = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, example: str, *, on_run: bool = True) -> Any:
        sub = group.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"example:\n  revoca {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        sub.register("type", None, _text)  # for every argument that states no type
        if on_run:
            sub.add_argument("run", metavar="RUN", help="a run's folder, or its postgresql:// address")
        return sub.add_argument

    subject: dict[str, Any] = {"metavar": "SUBJECT", "type": str, "help": "the subject's name"}
    images: dict[str, Any] = {
        "metavar": "IMAGE",
        "type": str,
        "nargs": "+",
        "help": "an image file, a pipe, or - for standard input; in a run of vectors a .npy file",
    }
    as_json: dict[str, Any] = {
        "dest": "as_json",
        "action": "store_true",
        "help": "print one JSON object a line",
    }

    def model_flags(add: Any) -> None:
        add(
            "--models", metavar="DIR", help="holds the face models (default: REVOCA_MODELS, or download them)"
        )
        add("--encoder", metavar="FILE", help="an ONNX network of your own for faces, in place of SFace")
        add(
            "--protector", metavar="NAME", help="biohash (default), commitment, iom, mlp-hash, or MODULE:NAME"
        )
        add("--bits", type=int, metavar="N", help="the length of a code or a hash")
        add("--strangers", metavar="DIR", help="photos of other people, to set the thresholds by")
        add(
            "--set",
            dest="fields",
            type=_field,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="a field of the recipe, or a setting of its protector",
        )

    add = command("init", "make an empty run for faces, ready at once", "door", on_run=False)
    add("run", metavar="RUN", help="the new run's folder, or a postgresql:// address")
    model_flags(add)

    add = command("train", "train a scheme or a detector", "dse --data faces --out runs/faces", on_run=False)
    add(
        "scheme",
        choices=[*SCHEMES, DETECTOR],
        help="dse: faces; fdfnet: fingers; face: faces, untrained; vectors: your features; roi: a detector",
    )
    add(
        "--data",
        required=True,
        action="append",
        help="a folder of subjects; for vectors a .npz file; for roi a data.yaml, repeatable",
    )
    add("--out", required=True, metavar="RUN", help="the new run's folder, or a postgresql:// address")
    add("--recipe", default="fast", metavar="fast|paper", help="fast (default) is our best; paper is literal")
    add("--epochs", type=float, metavar="N", help="how long to train (default: the recipe's)")
    add("--seed", type=int, default=0, metavar="N", help="fixes splits, initial weights and augmentation")
    add("--repeatable", action="store_true", help="derive tokens from the seed too; the run only evaluates")
    add("--resume", action="store_true", help="go on with a run that was stopped")
    add("--shots", metavar="N|all", help="samples a subject that train and enrol; the rest are probes")
    add("--split", choices=["random", "first"], help="which samples those are (default: the paper's way)")
    add("--detector", metavar="RUN", help="a roi run, to train fdfnet on uncropped photos")
    add("--find-faces", action="store_true", help="train dse on uncropped photos")
    model_flags(add)

    add = command("evaluate", "measure runs and write a report", "runs/faces --scores", on_run=False)
    add("runs", metavar="RUN", nargs="+", help="several runs are compared in one report")
    add("--data", action="append", metavar="DIR", help="another data set, or the run's own after a move")
    add("--strangers", metavar="DIR", help="photos of people who are not enrolled, as further impostors")
    add("--out", metavar="DIR", help="where to write (default: RUN/report)")
    add("--scores", action="store_true", help="write every score to scores/CONDITION.csv")
    add("--bits", type=lengths, default=(), metavar="N,N,...", help="further lengths of the hash or the code")
    add("--protector", type=names, default=(), metavar="A,B,...", help="compare these on the same features")
    add("--pairs", metavar="FILE", help="score the pairs that this file lists, as LFW's pairs.txt does")
    add("--repeats", type=int, default=1, metavar="N", help="measure with N draws of the tokens")

    add = command("enroll", "make a subject's template", "runs/faces ada ada/*.png")
    add("subject", **subject)
    add("images", **images)
    add("--replace", action="store_true", help="re-issue the template of a subject who is enrolled")
    add("--allow-duplicate", action="store_true", help="enrol the images even if they match another subject")
    add("--token-out", metavar="FILE", help="write a random token there, which the subject keeps for verify")
    add("--bits", type=int, metavar="N", help="the length of this subject's code, in a run of commitments")

    add = command("verify", "check that images show a subject", "runs/faces ada door.png")
    add("subject", **subject)
    add("images", **images)
    add("--token", metavar="FILE", help="the token of a subject who holds one")
    add("--json", **as_json)

    add = command("identify", "find who images show", "runs/faces door.png")
    add("images", **images)
    add("--json", **as_json)

    add = command("revoke", "erase subjects' templates", "runs/faces ada")
    add("subjects", nargs="*", **subject)
    add("--all", dest="everybody", action="store_true", help="revoke everybody")

    add = command("list", "show who is enrolled, and since when", "runs/faces")
    add("--json", **as_json)

    add = command(
        "detect", "find faces, or knuckles and nails, in photos", "runs/detector hand.jpg --draw drawn"
    )
    add("images", **images)
    add("--json", **as_json)
    add("--draw", metavar="DIR", help="write the photos with their boxes drawn")
    add("--crops", metavar="DIR", help="write upright crops of each finger's parts, ready to train on")
    add("--subject", metavar="NAME", help="file all crops under this subject, whatever the photos' paths say")
    add("--labels", metavar="DIR", help="write a YOLO set to correct and train on")

    add = command("calibrate", "set the thresholds", "runs/faces --far 0.001 --strangers others")
    add(
        "--far",
        type=float,
        metavar="RATE",
        help="false accepts per claim in verify (at first 0.001; face 0.0001)",
    )
    add(
        "--search-rate",
        type=float,
        metavar="RATE",
        help="false matches per search in identify (at first 0.01)",
    )
    add("--strangers", metavar="DIR", help="photos of other people (default: hold out enrolled subjects)")

    add = command("audit", "measure how well a run protects its subjects", "runs/faces --strangers visitors")
    add("--strangers", metavar="DIR", help="photos of people whom the run has never used")
    add("--data", metavar="DIR", help="the training data after a move, or except for dse any other subjects")
    add("--out", metavar="DIR", help="where to write (default: RUN/report)")

    add = command("relocate", "tell a run where its images have moved", "runs/faces /new/faces")
    add("folders", metavar="DIR", nargs="+", help="searched for the images, by their content")

    add = command("rekey", "put a run under another master key", "runs/faces --to new.key")
    add("--to", required=True, metavar="KEY_FILE", help="the new key's file; made if it does not exist")

    add = command("export", "write SavedModels for TF Serving", "runs/faces --out models")
    add("--out", required=True, metavar="DIR", help="gets one folder a model, with numbered versions")

    _service_commands(command, subject, as_json)

    add = command("demo", "run everything on synthetic subjects", "--out revoca-demo", on_run=False)
    add("--out", default="revoca-demo", metavar="DIR", help="where to write (default: revoca-demo)")
    return top


def _service_commands(command: Any, subject: dict[str, Any], as_json: dict[str, Any]) -> None:
    add = command("serve", "serve a run over HTTP, with a console", "door --port 8000")
    add(
        "--host",
        default="127.0.0.1",
        metavar="H",
        help="the address to listen on (default: this machine alone)",
    )
    add("--port", type=int, default=8000, metavar="P", help="default: 8000; 0 takes a free one")
    add("--workers", type=int, metavar="N", help="processes (default: one for each core, up to 4)")
    add("--tls-cert", metavar="FILE", help="a certificate chain as PEM, to serve HTTPS")
    add("--tls-key", metavar="FILE", help="its private key, unless it is in the same file")
    add("--behind-proxy", action="store_true", help="allow another --host without TLS, for a proxy adds it")

    add = command("api-key", "make, list or revoke the service's keys", "door entrance --role door")
    add("name", nargs="?", metavar="NAME", help="the key's name in events; without one, the keys are listed")
    add(
        "--role",
        choices=["admin", "door"],
        help="make a key, and print it once; a door verifies and identifies",
    )
    add("--replace", action="store_true", help="with --role, revoke the key that has this name")
    add("--revoke", action="store_true", help="revoke the key")

    add = command("unlock", "clear a subject's failed attempts at the service", "door ada")
    add("subject", **subject)

    add = command("forget", "revoke a subject, and erase their name as well", "door ada")
    add("subject", **subject)

    add = command("events", "show who did what to whom, and check the record", "door --json")
    add("--json", **as_json)
    add("--keep-days", type=float, metavar="N", help="from now on remove older events; inf keeps them all")

    add = command("copy", "back up, restore, or move to or from PostgreSQL", "door backups/door --replace")
    add("to", metavar="NEW", help="a new folder, or a postgresql:// address")
    add("--replace", action="store_true", help="write over a copy of the same run; its revocations stand")


def lengths(text: str) -> list[int]:
    return [int(item) for item in text.split(",")]


def names(text: str) -> list[str]:
    return [item.strip() for item in _text(text).split(",")]


def _text(text: str) -> str:
    if spells_picture(text):
        raise argparse.ArgumentTypeError(f"{quoted(text)} looks like a picture, and none belongs here")
    return text


def _field(text: str) -> tuple[str, str]:
    name, equals, value = _text(text).partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name.strip(), value
