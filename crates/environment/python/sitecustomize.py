"""Python runs this as it starts. It redirects imports, and then runs the `sitecustomize` that it hides, if there is one."""

import os
import sys
from importlib.machinery import PathFinder

import lyx_redirect

lyx_redirect.apply()

elsewhere = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
hidden = PathFinder.find_spec("sitecustomize", elsewhere)
# A worktree of lyx's inside another one's check has a copy of this file, which would hand back to this one.
if hidden and hidden.loader and "lyx-environment" not in (hidden.origin or ""):
    from importlib.util import module_from_spec

    hidden.loader.exec_module(module_from_spec(hidden))
