"""Measure a C export on an emulated Cortex-M4: python tests/emulator.py DIR"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from airschool.export.budget import ARM
from airschool.export.compiled import STRICT

BOARD = Path(__file__).parent / "firmware" / "board.c"
AVAILABLE = shutil.which(ARM[0]) and shutil.which("qemu-system-arm")


def measured(export):
    with tempfile.TemporaryDirectory() as scratch:

        def run(*command):
            return subprocess.run(
                command, cwd=scratch, capture_output=True, text=True, check=True, timeout=60
            ).stdout

        run(*ARM, *STRICT, "-c", export / "policy.c")
        # Linked alone, so that the flash counts the maths library's functions and nothing else.
        run(
            *ARM,
            "policy.o",
            "-nostartfiles",
            "-Wl,--gc-sections,-e,airschool_act,-u,airschool_reset",
            "-lm",
            "-o",
            "alone",
        )
        text, data, *_ = run("arm-none-eabi-size", "alone").splitlines()[1].split()
        run(
            *ARM,
            f"-I{export}",
            BOARD,
            "policy.o",
            "--specs=rdimon.specs",
            "-Wl,--section-start=.vectors=0",
            "-lm",
            "-o",
            "image",
        )
        board = "-M", "mps2-an386", "-nodefaults", "-display", "none", "-semihosting", "-icount", "shift=0"
        numbers = map(int, run("qemu-system-arm", *board, "-kernel", "image").split())
    return dict(zip(("failed_step", "instructions", "stack"), numbers, strict=True)) | {
        "flash": int(text) + int(data)
    }


if __name__ == "__main__":
    print(measured(Path(sys.argv[1]).resolve()))
