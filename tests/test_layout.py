import ast

import pytest
from conftest import ROOT

ROWS = [
    {"core"},
    {"vehicles", "nets", "pictures"},
    {"sensors"},
    {"control"},
    {"tasks"},
    {"rollout"},
    {"learners"},
    {"runs"},
    {"adapters", "report", "export", "importers", "fitting"},
    {"sweeps"},
    {"cli"},
]
ROW_OF = {package: row for row, packages in enumerate(ROWS) for package in packages}
SOURCE = ROOT / "src" / "airschool"


@pytest.mark.parametrize("package", sorted(path.parent.name for path in SOURCE.glob("*/__init__.py")))
def test_a_package_imports_only_from_lower_rows(package):
    for path in (SOURCE / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                for top, other, *_ in (f"{prefix}{alias.name}.".split(".") for alias in node.names):
                    assert top != "airschool" or other == package or ROW_OF[other] < ROW_OF[package], (
                        f"{path} imports {other}"
                    )
