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
