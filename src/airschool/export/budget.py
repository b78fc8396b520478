"""What an export asks of the Crazyflie's STM32F405."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from airschool.export.c_source import CSource
from airschool.export.compiled import STRICT, run_compiler

ARM = ("arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-Os")
CYCLES = 9  # for a multiply-add, as IDSIA measured on a Cortex-M4; used here for every operation
MATHS_STACK = 128  # bytes allowed for the deepest call into the maths library
# The self-test runs the policy in the firmware's system task, which has 1,200 bytes: less than the 1,800 of
# the task that flies it. The functions that call it and a switch of tasks take up to 350 of them.
STACK = 1200 - 350


class Line(NamedTuple):
    name: str
    used: int
    available: int
    unit: str
    how: str


def budget(source: CSource, memory_bytes: int) -> list[Line]:
    """Measured with Arm's compiler if it is installed, and otherwise estimated."""
    code, how = source.code, "estimated"
    flash, stack = code.table_bytes + 16 * len(code.lines), 400
    if shutil.which(ARM[0]):
        with tempfile.TemporaryDirectory() as scratch:
            run_compiler([*ARM, *STRICT, "-fstack-usage", "-c", "policy.c"], source.files, Path(scratch))
            sizes = subprocess.check_output(["arm-none-eabi-size", "policy.o"], cwd=scratch, text=True)
            frames = Path(scratch, "policy.su").read_text().splitlines()
        flash, stack = int(sizes.splitlines()[1].split()[0]), max(int(line.split("\t")[1]) for line in frames)
        how = "compiled for it"
    # What the stock firmware and our app leave free, and the firmware's 1 ms tick.
    return [
        Line("flash", flash, 500_000, "bytes", how),
        Line("RAM", code.scratch_bytes + memory_bytes, 27_000, "bytes", "counted"),
        Line("stack", stack + MATHS_STACK, STACK, "bytes", f"{how}, plus {MATHS_STACK} for maths"),
        Line(
            "work in a step", CYCLES * (code.multiply_adds + code.operations), 168_000, "cycles", "estimated"
        ),
    ]
