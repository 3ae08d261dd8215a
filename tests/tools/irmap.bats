# shellcheck disable=SC2154 # bats sets $stderr
load common

setup_file() {
  cd "$BATS_FILE_TMPDIR" || return
  onnx2ir "$FIXTURES/models/fashion-mobilenetv2.onnx" -o float.ir
  for target in stm32h7 memryx-mx3 ethos-u55; do
    ircrop -q -t "$target" --keep-small float.ir | irquant -q -c random --method minmax -o "$target.ir"
  done
}

setup() {
  set -o pipefail
  cd "$BATS_TEST_TMPDIR" || return
  ln -s "$BATS_FILE_TMPDIR"/*.ir .
}

# Prints one field of the JSON report of the IR on stdin, as in `field mapping chips`.
field() {
  irreport -f json | "$PYTHON" -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]][sys.argv[2]])' "$@"
}

# Maps the IR $1 with the flags after it, which must fail, and then does what the fix says.
follow_advice() {
  local file=$1 fix flags=() quantize=(cat)
  shift
  run -1 irmap "$@" "$file" -o unfit.ir
  fix=${output#*fix:}
  [[ $fix =~ \`(irquant[^\`]*)\` ]] && read -ra quantize <<<"${BASH_REMATCH[1]/DATA/random} -q --method minmax"
  [[ $fix =~ \`irmap([^\`]*)\` ]] && read -ra flags <<<"${BASH_REMATCH[1]}"
  "${quantize[@]}" "$file" | irmap -q "$@" "${flags[@]}" >/dev/null
}

@test "every built-in target maps, checks and times the model, with a label" {
  for target in axelera-metis ethos-u55 ethos-u65 memryx-mx3 rk3588 stm32h7 stm32h747i-disco stm32n6 ti-am62a; do
    ircrop -q -t "$target" --keep-small float.ir | irquant -q -c random --method minmax |
      irmap -q | irsim -q --check-mapping | field timing calibration >label
    grep -E '^(error .* left out of the fit|fitted, not cross-validated|not calibrated)' label
  done
}

@test "an uncropped model gets an arena and no timing" {
  run --separate-stderr -0 irmap float.ir -o mapped.ir
  [[ $stderr == *"only the arena is planned"* ]]
  (($(field mapping arena_bytes <mapped.ir) * 100 <= $(field mapping arena_lower_bound <mapped.ir) * 105))
  run --separate-stderr -0 irsim mapped.ir -o timed.ir
  [[ $stderr == *"no timing"* ]]
}

@test "float weights that overflow the flash name it, the layers and irquant" {
  ircrop -q -t stm32h7 float.ir -o cropped.ir
  room=$((2 * $(irmap -q stm32h7.ir | field mapping weight_bytes)))
  run --separate-stderr -1 irmap --set "flash=$room" --set flash_reserve=0 cropped.ir
  [[ -z $output && $stderr == *flash*"the largest are in"*"irquant -c DATA"* ]]
  irmap -q --set "flash=$room" --set flash_reserve=0 stm32h7.ir >/dev/null
}

@test "an arena that overflows its bank runs in patches, with the same results" {
  irmap -q stm32h7.ir -o whole.ir
  bank=$(($(field mapping arena_bytes <whole.ir) - 64))
  small=(--set "ram_banks=[$bank, 4096]" --set ram_reserve=0)
  run --separate-stderr -1 irmap "${small[@]}" --patches never stm32h7.ir
  [[ $stderr == *"64 bytes more than"*"the most is live at"* ]]
  run --separate-stderr -0 irmap "${small[@]}" stm32h7.ir -o patched.ir
  [[ $stderr == *"more MACs"* ]]
  (($(field mapping arena_bytes <patched.ir) <= bank))
  irsim -q -i random --save whole.npz whole.ir >/dev/null
  irsim -q -i random --save patched.npz --check-mapping patched.ir >/dev/null
  cmp whole.npz patched.npz
}

@test "the command for a smaller input runs, whatever the input is called" {
  "$PYTHON" - << 'END'
import onnx, onnx_support as s
made = s.model(17, "(float[1,4,64,64] x) => (float[1,4,?,?] y) { y = Conv(x, w) }", w=s.normal(4, 4, 3, 3))
made.graph.input[0].name = made.graph.node[0].input[0] = "it's $(touch hit); *"
onnx.save(made, "m.onnx")
END
  echo '{extends: ethos-u55, hardware: {sram: 20000, external_ram: 0, cascade_layers: 1}}' >small.yaml
  onnx2ir m.onnx | ircrop -q -t small.yaml --keep-small -o large.ir
  run -1 irmap large.ir
  [[ $output =~ \`(onnx2ir.*)\` ]]
  sh -c "${BASH_REMATCH[1]} m.onnx" | ircrop -q -t small.yaml --keep-small | irmap -q >/dev/null
  [ ! -e hit ]
}

@test "the advice on flash makes the model fit, however near the limit is" {
  ircrop -q -t stm32h7 float.ir -o cropped.ir
  weights=$(irmap -q stm32h7.ir | field mapping weight_bytes)
  follow_advice stm32h7.ir --set flash_reserve=4MiB
  for more in 0 4 8 12 16 24 32; do
    follow_advice cropped.ir --set "flash=$((weights + (64 + more) * 1024))"
  done
}

@test "the advice on RAM makes the model fit, and keeps the size that a dense layer needs" {
  "$PYTHON" - << 'END'
import onnx, onnx_support as s
from onnxruntime.quantization import quantize_dynamic
text = """(float[1,3,64,64] x) => (float[1,4] y) {
    a = Conv<pads=[1,1,1,1]>(x, w) b = MaxPool<kernel_shape=[4,4], strides=[4,4]>(a) c = Flatten(b) y = MatMul(c, v) }"""
onnx.save(s.model(17, text, w=s.normal(16, 3, 3, 3), v=s.normal(4096, 4)), "dense.onnx")
quantize_dynamic("dense.onnx", "dynamic.onnx")
END
  onnx2ir dense.onnx | ircrop -q -t stm32h7 -o dense.ir
  onnx2ir dynamic.onnx | ircrop -q -t stm32h7 -o dynamic.ir
  irquant -q -c random --method minmax --io int8 dense.ir -o codes.ir
  follow_advice dynamic.ir --set ram_banks=80KiB
  [[ $output == *"--io int8"* ]]
  follow_advice codes.ir --set ram_banks=44KiB
  [[ $output == *ram_reserve=[0-9]* ]]
  for size in 8 44 64 96; do
    follow_advice dense.ir --set "ram_banks=${size}KiB"
    [[ $output != *--shape* ]]
  done
}

@test "a memory of no size, and a size that commas cut up, are refused" {
  while IFS=: read -r setting words; do
    run -2 irmap --set "$setting" stm32h7.ir -o mapped.ir
    [[ $output == *"$words"* ]]
  done << END
flash=0:0 bytes of flash
ram_banks=[]:no RAM
ram_banks=[0, 1 MiB]:0 is not allowed
ram_banks=[512,000, 131,072]:a comma starts
ram_banks=[524,288]:a comma starts
ram_banks=[$(seq -s, 4001 4017)]:17 banks
END
  irmap -q --set flash=null --set ram_banks=null stm32h7.ir >/dev/null
  irmap -q --set flash=0 --set external_flash=1MiB --set 'ram_banks=[]' --set external_ram=1MiB stm32h7.ir >/dev/null
}

@test "a buffer cannot span two banks" {
  run --separate-stderr -1 irmap --set 'ram_banks=[3000, 3000, 3000]' --set ram_reserve=0 stm32h7.ir
  [[ $stderr == *"cannot span two"* ]]
}

@test "--chips auto finds the fewest, and promises only that the weights fit" {
  memory=weight_memory=$(($(irmap -q memryx-mx3.ir | field mapping weight_bytes) * 2 / 5))
  run --separate-stderr -0 irmap --set "$memory" --chips auto memryx-mx3.ir -o mapped.ir
  [[ $stderr == *"the weights fit; routing is not modelled"* ]]
  chips=$(field mapping chips <mapped.ir)
  ((chips >= 3))
  run --separate-stderr -1 irmap --set "$memory" --chips $((chips - 1)) memryx-mx3.ir
  [[ $stderr == *"irmap --chips $chips"* ]]
}

@test "a tiny model is told first that the host is faster" {
  onnx2ir "$FIXTURES/models/tabular-gemm.onnx" | ircrop -q -t ti-am62a --keep-small -o small.ir
  [[ $(irmap -q small.ir | field mapping verdict) == "the host alone would be faster"* ]]
}

@test "a model with nothing on the accelerator is timed on the host" {
  onnx2ir "$FIXTURES/models/tabular-gemm.onnx" | ircrop -q -t ti-am62a -o host.ir
  [[ $(irmap -q host.ir | irsim -q | field timing bottleneck) == host ]]
}

@test "mapping again, on any number of threads, gives the same bytes" {
  irmap -q -j 1 ethos-u55.ir -o once.ir
  irmap -q -j 2 once.ir | cmp - once.ir
}

@test "bad requests are refused" {
  run -2 irmap --chips 0 memryx-mx3.ir
  run -2 irmap --chips many memryx-mx3.ir
  run -1 irmap --chips 2 stm32h7.ir
  run -2 irmap --set ram_reserv=1 stm32h7.ir
  [[ $output == *ram_reserve* ]]
  run -2 irmap --set flash=1 float.ir
  run -1 irsim --check-mapping stm32h7.ir
}
