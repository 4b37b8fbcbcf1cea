"""Random small edits of a Python project. Each gives the new text of the places that it changes."""

import ast
import random
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness.contracts_rig import DETOURS, detour

Edit = dict[str, str]
Change = Callable[[], None]
OPPOSITES: dict[type[ast.AST], type[ast.AST]] = {
    ast.Add: ast.Sub,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mod,
    ast.Mod: ast.FloorDiv,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Eq: ast.NotEq,
    ast.Gt: ast.GtE,
    ast.LtE: ast.Lt,
    ast.Is: ast.IsNot,
}


def changes_within(root: ast.AST) -> Iterator[Change]:
    for node in ast.walk(root):
        match node:
            case ast.Constant(value=bool(value)):
                yield partial(setattr, node, "value", not value)
            case ast.Constant(value=int(number)):
                yield partial(setattr, node, "value", number * 2 + 1)
            case ast.Constant(value=str(text)):
                yield partial(setattr, node, "value", text + "x")
            case ast.BinOp(op=op) | ast.BoolOp(op=op) if type(op) in OPPOSITES:
                yield partial(setattr, node, "op", OPPOSITES[type(op)]())
            case ast.Compare(ops=[comparison]) if type(comparison) in OPPOSITES:
                yield partial(setattr, node, "ops", [OPPOSITES[type(comparison)]()])
            case ast.Return():
                yield partial(setattr, node, "value", ast.Constant(1))


def changes_of_functions(module: ast.Module) -> Iterator[Change]:
    for statement in module.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            yield from changes_within(statement)


def changes_of_the_module(module: ast.Module) -> Iterator[Change]:
    """Changes a constant, drops a statement, or binds an imported or defined name anew."""
    for statement in module.body:
        yield partial(module.body.remove, statement)
        if isinstance(statement, ast.ImportFrom):
            names = [alias.asname or alias.name for alias in statement.names if alias.name != "*"]
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names = [statement.name]
        else:
            names = []
            yield from changes_within(statement)
        for name in names:
            yield partial(module.body.extend, ast.parse(f"{name} = lambda *_, **__: 1").body)


def changes_anywhere(module: ast.Module) -> Iterator[Change]:
    yield from changes_of_functions(module)
    yield from changes_of_the_module(module)


class Mutator:
    def __init__(self, project: Path, dice: random.Random) -> None:
        self.project, self.dice = project, dice
        self.of_the_sample: dict[str, Callable[[], Edit]] = {
            "code": partial(self.python, "parcels/*.py", changes_of_functions),
            "module-level code": partial(self.python, "parcels/*.py", changes_of_the_module),
            "helper": partial(self.python, "tests/builders.py", changes_anywhere),
            "fixture": partial(self.python, "tests/conftest.py", changes_of_functions),
            "test": partial(self.python, "tests/test_*.py", changes_of_functions),
            "data": self.data,
        }

    def python(self, pattern: str, changes_of: Callable[[ast.Module], Iterator[Change]]) -> Edit:
        modules = {path: ast.parse(path.read_bytes()) for path in sorted(self.project.glob(pattern))}
        choices = [(path, change) for path, module in modules.items() for change in changes_of(module)]
        path, change = self.dice.choice(choices)
        change()
        return {str(path.relative_to(self.project)): ast.unparse(modules[path]) + "\n"}

    def data(self) -> Edit:
        text = (self.project / "data/zones.csv").read_text()
        at = self.dice.choice(list(re.finditer(r"[A-Z\d]", text))).start()
        return {"data/zones.csv": text[:at] + self.dice.choice("56789") + text[at + 1 :]}

    def of_a_detour(self) -> Edit:
        """Its own breaking edit, or a random one."""
        name = self.dice.choice(list(DETOURS))
        if self.dice.random() < 0.3:
            return detour(name, is_broken=True)
        return self.python(f"detours/{name}/**/*.py", changes_anywhere)
