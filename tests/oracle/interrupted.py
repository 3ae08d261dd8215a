"""A signal among the final renames never leaves the files of two runs side by side."""

import os
import subprocess
from pathlib import Path

from onnx_support import imported, model, normal, run_tests, tool

ENDER = """
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
int rename(const char *from, const char *to)
{
    static int count;
    if (++count == atoi(getenv("AT_RENAME")))
        raise(atoi(getenv("SIGNAL")));
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
"""


def network(width):
    text = f"(float[1,{width}] x) => (float[1,64] y) {{ y = MatMul(x, w) }}"
    return imported(model(17, text, w=normal(width, 64)))


def never_mixes(command, names):
    def contents():
        return {name: Path(name).read_bytes() for name in names if Path(name).exists()}

    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-o", "ender.so", "-"], input=ENDER.encode(), check=True)
    old_ir, new_ir = network(64), network(65)
    tool(*command, data=new_ir)
    new = contents()
    for signal in (15, 9):
        for at in range(1, 99):
            tool(*command, data=old_ir)
            old = contents()
            ender = {"LD_PRELOAD": "./ender.so", "AT_RENAME": str(at), "SIGNAL": str(signal)}
            ender["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
            status = subprocess.run(command, input=new_ir, env=os.environ | ender, check=False).returncode
            left = contents()
            assert any(left.items() <= run.items() for run in (old, new)), (signal, at)
            assert signal == 9 or len(left) == len(names), at
            if status == 0:
                break
            assert status == -signal
        assert at > len(names) and left == new


def test_a_model_and_its_weights():
    never_mixes(["ir2onnx", "--external-data", "-o", "m.onnx"], ["m.onnx", "m.onnx.data"])


def test_a_folder():
    never_mixes(["ir2c", "--dir", "c"], ["c/model.c", "c/model.h"])


run_tests(globals())
