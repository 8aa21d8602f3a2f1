#!/usr/bin/env python3
"""Fails if any files of one crate import each other in a circle.

A file imports another when its code names an item that the other defines, by a `use` or by a path. A re-export
(`pub use`) is followed to the file that defines the item, and is not an import unless the file's own code names it.

Usage: check_imports.py [FOLDER]...  Each folder is a crate's `src`. The default is every one in the workspace.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ModulePath = tuple[str, ...]

NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|\br(#*)".*?"\1|'(?:\\.|[^\\'])'|"(?:\\.|[^\\"])*\"""", re.DOTALL)
TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}", re.DOTALL | re.MULTILINE)
USE = re.compile(r"\b(pub(?:\([\w ]+\))? )?use ([^;]+);")
PATH = re.compile(r"(?<![\w:.])\w+(?:::\w+)*")


@dataclass
class Module:
    file: Path
    # What each name that a `use` brings in stands for.
    aliases: dict[str, ModulePath] = field(default_factory=dict)
    named: set[ModulePath] = field(default_factory=set)


def leaves(tree: str) -> Iterator[tuple[str, ModulePath]]:
    """The names that a `use` tree brings in, each with its path."""
    prefixes: list[ModulePath] = [()]
    for text, mark in re.findall(r"([^{},]*)([{},]|$)", tree):
        path, _, alias = text.strip().partition(" as ")
        full = prefixes[-1] + tuple(part for part in path.split("::") if part and part != "self")
        if mark == "{":
            prefixes.append(full)
        elif path:
            yield alias or full[-1], full
        if mark == "}":
            prefixes.pop()


def read(file: Path) -> Module:
    module = Module(file)
    code = TESTS.sub("", NOT_CODE.sub(" ", file.read_text()))
    for is_public, tree in USE.findall(code):
        for name, path in leaves(tree):
            module.aliases[name] = path
            if not is_public:
                module.named.add(path)
    for text in PATH.findall(USE.sub("", code)):
        path = tuple(text.split("::"))
        if len(path) > 1 or text in module.aliases:
            module.named.add(path)
    return module


def home(modules: dict[ModulePath, Module], start: ModulePath, path: ModulePath) -> ModulePath | None:
    """The module that defines what `path` means in `start`. None if that is a module, whose uses are named apart."""
    here = start
    for position, part in enumerate(path):
        alias = modules[here].aliases.get(part)
        if part == "crate":
            here = ()
        elif part == "super":
            here = here[:-1]
        elif (*here, part) in modules and not (alias and position == len(path) - 1):
            here = (*here, part)
        elif alias and alias[0] != part:
            return home(modules, here, alias + path[position + 1 :])
        elif alias and (*here, part) in modules:
            return home(modules, (*here, part), alias[1:])
        elif part != "self":
            return here
    return None


def circles(source: Path) -> Iterator[list[Path]]:
    modules: dict[ModulePath, Module] = {}
    for file in sorted(source.rglob("*.rs"), reverse=True):
        parts = file.relative_to(source).with_suffix("").parts
        modules[parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts] = read(file)
    imports: dict[ModulePath, set[ModulePath]] = {}
    for name, module in modules.items():
        homes = (home(modules, name, path) for path in module.named)
        imports[name] = {other for other in homes if other is not None and other != name}
    while True:
        try:
            TopologicalSorter({name: sorted(others) for name, others in imports.items()}).prepare()
            return
        except CycleError as error:
            circle: list[ModulePath] = error.args[1][::-1]
            yield [modules[name].file for name in circle]
            imports[circle[0]].remove(circle[1])


def main() -> int:
    root = Path(__file__).resolve().parent.parent
    sources = [Path(folder) for folder in sys.argv[1:]] or sorted([*root.glob("crates/*/src"), *root.glob("bench/**/src")])
    found = [(source, circle) for source in sources for circle in circles(source)]
    for source, circle in found:
        print(f"{source}: import circle: {' -> '.join(str(file.relative_to(source)) for file in circle)}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
