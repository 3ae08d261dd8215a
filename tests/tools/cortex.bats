# The kernels that ir2c writes for Cortex-M cores, on QEMU's.
load common

setup() {
  set -o pipefail
  cd "$BATS_TEST_TMPDIR" || return
}

kernels() {
  "$PYTHON" "$ROOT/tests/oracle/cortex_kernels.py" "$@"
}

@test "the DSP kernels give LiteRT's bytes around each tile, as does their plain C with no libm" {
  kernels edges cortex-m4 cortex-m4 host
  arm-none-eabi-objdump -d run.elf >listing
  grep -q smmlar listing
}

@test "the Helium kernels give LiteRT's bytes around each tile, as does their plain C" {
  kernels edges cortex-m55 cortex-m55 host
  arm-none-eabi-objdump -d -m armv8.1-m.main run.elf >listing
  grep -q vqrdmulh listing
  irsim -q --check-mapping m.ir -o checked.ir
}

@test "Clang builds random networks for both, with hardly any unrolling" {
  kernels 1 'cortex-m7 --set unroll_bytes=32' clang
  kernels 2 'cortex-m55 --set unroll_bytes=32' clang
}

@test "4-bit weights and 16-bit codes have loops too" {
  kernels 3,int4 cortex-m4 cortex-m4
  kernels 4,int4 cortex-m55 cortex-m55
  grep -q bits=4 c/model_kernels.h
  kernels 5,int16 cortex-m7 cortex-m7
  kernels 6,int16 cortex-m55 cortex-m55 host
  grep -q size=2 c/model_kernels.h
}

@test "each layer's instructions are estimated within a tenth, as the hook counts them" {
  for core in cortex-m4 cortex-m55; do
    onnx2ir "$FIXTURES/models/fashion-mobilenetv2.onnx" | ircrop -q -t "$core" |
      irquant -q -c "$FIXTURES/images" --std 255 --method minmax --io int8 | irmap -q -o m.ir
    "$PYTHON" "$ROOT/scripts/compare/cortex.py" --layers "$core" m.ir >counts
    # The counter ticks once in some 40 instructions, and the hook takes a few.
    awk 'NR > 1 && ($3 - $2) ^ 2 > ($2 / 10 + 100) ^ 2 { print; wrong = 1 } END { exit wrong || NR < 20 }' counts
  done
}

@test "layers of every kind read and write channels-last images" {
  "$PYTHON" "$ROOT/tests/oracle/firmware_forms.py" layouts
}

@test "a long first kernel needs little scratch, and an SVM has its products counted" {
  "$PYTHON" - <<'END'
import numpy, onnx.parser
header = '<ir_version: 9, opset_import: ["": 19, "ai.onnx.ml": 3]> g '
m = onnx.parser.parse_model(header + "(float[1,1,4096] x) => (y) { y = Conv<strides = [256]>(x, w) }")
m.graph.initializer.append(onnx.numpy_helper.from_array(numpy.float32(numpy.random.RandomState(0).randn(8, 1, 2048)), "w"))
onnx.save(m, "long.onnx")
onnx.save(onnx.parser.parse_model(header + """(float[5,3] x) => (y) { y = ai.onnx.ml.SVMRegressor<n_supports = 2,
    support_vectors = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0], coefficients = [1.0, 2.0], rho = [0.0]>(x) }"""), "svm.onnx")
END
  for core in cortex-m4 cortex-m55; do
    onnx2ir long.onnx | ircrop -q -t "$core" | irquant -q -c random --method minmax --io int8 | irmap -q |
      irreport --require 'arena_bytes<=1024'
  done
  onnx2ir svm.onnx | irreport --require 'macs>=40' --require 'macs<=40'
}
