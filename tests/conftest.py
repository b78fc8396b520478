import os
import subprocess
import sys
from pathlib import Path

import pytest

import airschool

ROOT = Path(__file__).parent.parent
# Shared by the tests' processes and by later test runs, but never with the user's own cache.
os.environ["AIRSCHOOL_CACHE"] = str(ROOT / ".pytest_cache" / "airschool")


def command(*arguments):
    return [sys.executable, "-m", "airschool", *map(str, arguments)]


def cli(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, check=False, **options)


@pytest.fixture(scope="session")
def hover_run(tmp_path_factory):
    """The default recipe, trained once. Tests that change it work on a copy."""
    return airschool.train("hover", out=tmp_path_factory.mktemp("runs") / "hover")
