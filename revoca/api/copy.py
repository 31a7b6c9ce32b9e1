"""`revoca.copy`: backs a run up, restores it, or moves it between a folder and PostgreSQL."""

from __future__ import annotations

from revoca.runs.keyless_run import HEADER, KeylessRun, is_taken, vault_at
from revoca.runs.sealed_run import KeyFile
from revoca.upkeep.copying import copy_to_new_place, remove_unfinished_copy
from revoca_core.errors import InputError
from revoca_core.paths import Place, require_outside
from revoca_core.wording import option


def copy(run: Place, to: Place, *, replace: bool = False, key_file: KeyFile = None) -> None:
    """Copies a run as it is at one moment, while others go on using it. Its reports are left behind.

    Args:
        run: A folder, or a postgresql:// address, as `to` is.
        replace: Write over another copy of the same run, older or newer. That keeps its events and its later
            enrolments, and nothing comes back that it has revoked, re-issued or forgotten.
        key_file: As for `load`. Only writing over a run needs the key.

    Raises:
        InputError: `to` is taken and `replace` is false, or it holds something else.
    """
    source, target = KeylessRun(vault_at(run)), vault_at(to)
    if target.folder:
        require_outside(target.folder, source.vault.folder, "a copy")
    remove_unfinished_copy(target)
    if not is_taken(target):
        copy_to_new_place(source, target)
    elif replace and target.files.names(HEADER):
        from revoca.upkeep.restoring import copy_over

        copy_over(source, KeylessRun(target), key_file)
    else:
        raise InputError(
            f"{target.location}: exists already; name a new place"
            + f", or add {option('replace', True)} if it is a copy of this run" * (not replace)
        )
