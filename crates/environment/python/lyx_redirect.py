"""Makes this interpreter import a project's code from the worktree under test, and from no other checkout of it.

The file `checkouts` beside this one has the worktree's path and then those of the others, with NULs between them.
"""

from __future__ import annotations

import os
import sys

with open(os.path.join(os.path.dirname(__file__), "checkouts"), "rb") as listing:
    WORKTREE, *OTHERS = os.fsdecode(listing.read()).split("\0")

# A checkout may hold git's files and installed packages too, and those are not the project's code.
NOT_THE_PROJECT = {".git", "site-packages", "dist-packages"}


def redirected(path: str) -> str:
    """The worktree's twin of a path in another checkout. Any other path stays as it is."""
    if not os.path.isabs(path):
        return path
    real = os.path.realpath(path)
    top = real
    while top != WORKTREE and top not in OTHERS and top != os.sep:
        top = os.path.dirname(top)
    relative = os.path.relpath(real, top)
    is_standard_library = real.startswith(os.path.join(os.path.realpath(sys.base_prefix), "lib", "python"))
    if top not in OTHERS or is_standard_library or NOT_THE_PROJECT.intersection(relative.split(os.sep)):
        return path
    return os.path.normpath(os.path.join(WORKTREE, relative))


def entries_of_pth_files() -> list[str]:
    """Python has dropped those that do not exist, and under confinement the user's checkout does not."""
    entries: list[str] = []
    for folder in sys.path:
        if os.path.basename(folder) in NOT_THE_PROJECT and os.path.isdir(folder):
            for name in sorted(os.listdir(folder)):
                if name.endswith(".pth") and os.access(os.path.join(folder, name), os.R_OK):
                    with open(os.path.join(folder, name), "rb") as file:
                        entries += [os.fsdecode(line.rstrip()) for line in file if line.startswith(b"/")]
    return entries


def apply() -> None:
    """Redirects the search path, and the import hooks through which some editable installs work."""
    unseen = [entry for entry in entries_of_pth_files() if not os.path.exists(entry) and redirected(entry) != entry]
    sys.path[:] = [redirected(entry) for entry in sys.path + unseen]
    for name, module in list(sys.modules.items()):
        # Setuptools writes one such module for each project.
        if name.startswith("__editable__"):
            redirect_modules(getattr(module, "MAPPING", {}))
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = [redirected(folder) for folder in folders]
    # Hatch and PDM use this one.
    finder = getattr(sys.modules.get("editables.redirector"), "RedirectingFinder", None)
    redirect_modules(getattr(finder, "_redirections", {}))


def redirect_modules(paths: dict[str, str]) -> None:
    for name, path in paths.items():
        paths[name] = redirected(path)
