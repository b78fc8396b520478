"""Rules of the code's form. `make lint` checks the layers of its imports."""

import ast
import collections

import pytest
from conftest import EXAMPLES, ROOT

import airschool


def nodes(file):
    return ast.walk(ast.parse(file.read_text(encoding="utf-8")))


def test_no_two_classes_share_a_name():
    files = (ROOT / "src").rglob("*.py")
    names = collections.Counter(
        node.name for file in files for node in nodes(file) if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_every_public_name_loads():
    assert all(getattr(airschool, name).__name__ == name for name in airschool.__all__)


@pytest.mark.parametrize("name", ["pillars", "flip", "two_drones", "slung_load", "own_learner"])
def test_an_example_is_short_and_needs_only_the_public_names(name):
    file = EXAMPLES / f"{name}.py"
    modules = [node.module for node in nodes(file) if isinstance(node, ast.ImportFrom)]
    assert len(file.read_text(encoding="utf-8").splitlines()) < 90
    assert not [module for module in modules if module.startswith("airschool.")]
