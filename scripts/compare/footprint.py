"""footprint.py MODEL.tflite...: flash and RAM of ir2c's code, linked for a Cortex-M7, in bytes.

Flash is all that the run function pulls in, the C library included. RAM is the static arena, the
inputs and outputs, and the stack: the run function's frame plus the largest kernel's and a loop's.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tools import BIN

LOOP_FRAME = 52  # irk_begin in libcommon/kernels/device/cortex/loops.s, which the compiler does not see
BUILD = """
PATH=$1:$PATH
tflite2ir -q "$2" | ircrop -q -t stm32h7 | irmap -q | irreport -f json --tee report.json | ir2c -q --dir .
core='-mcpu=cortex-m7 -mfloat-abi=hard -mfpu=fpv5-d16'
arm-none-eabi-gcc $core -O2 -fstack-usage -c model.c
arm-none-eabi-gcc $core -nostartfiles --specs=nano.specs -Wl,--gc-sections,-e,model_run model.o -lm
arm-none-eabi-size a.out
"""


def measure(model: Path, folder: Path) -> list[int]:
    command = ["bash", "-eo", "pipefail", "-c", BUILD, "footprint", str(BIN), str(model.resolve())]
    sizes = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
    text, data, bss = map(int, sizes.splitlines()[1].split()[:3])
    mapping = json.loads((folder / "report.json").read_text())["mapping"]
    ports = sum(map(int, re.findall(r"PUT\d+_BYTES (\d+)", (folder / "model.h").read_text())))
    frames = [line.split("\t") for line in (folder / "model.su").read_text().splitlines()]
    stack = sum(max(int(size) for name, size, _ in frames if part in name) for part in (":model_", ":irk_"))
    stack += LOOP_FRAME
    flash, ram = text + data, data + bss + ports + stack
    return [model.stat().st_size, flash, mapping["weight_bytes"], ram, mapping["arena_bytes"], ports, stack]


def main() -> None:
    print("model\tfile\tflash\tweights\tram\tarena\tports\tstack")
    for model in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder:
            print(model.name, *measure(model, Path(folder)), sep="\t")


if __name__ == "__main__":
    main()
