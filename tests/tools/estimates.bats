# What timing counts and says of itself, and whether the fixes that irmap and the judge name work.
load common

setup_file() {
  cd "$BATS_FILE_TMPDIR" || return
  "$PYTHON" - << 'END'
import numpy as np, onnx, onnx_support as s
from onnxruntime.quantization import quantize_dynamic

def save(name, text, opset=17, **constants):
    onnx.save(s.model(opset, text, **constants), f"{name}.onnx")

conv, image, w = "Conv<pads=[1,1,1,1]>", "float[1,16,32,32]", s.normal(16, 16, 3, 3)
save("plain", f"({image} x) => ({image} y) {{ a = {conv}(x, w) y = {conv}(a, w) }}", w=w)
branches = s.model(17, f"""({image} x, bool mode) => ({image} y) {{ y = If(mode) <
    then_branch = one () => ({image} p) {{ p = {conv}(x, w) }},
    else_branch = two () => ({image} q) {{ a = {conv}(x, w) q = {conv}(a, w) }} > }}""", w=w)
branches.graph.input[1].name = branches.graph.node[0].input[0] = "it's; *"
onnx.save(branches, "if.onnx")
body = f"""<body = step (int64 i, bool go, {image} h) => (bool on, {image} next) {{
    on = Identity(go) a = {conv}(h, w) next = {conv}(a, w) }}>"""
save("loop", f"({image} x) => ({image} y) {{ y = Loop(n, yes, x) {body} }}", w=w, n=np.int64(50), yes=np.bool_(True))
save("open", f"({image} x, int64 n) => ({image} y) {{ y = Loop(n, yes, x) {body} }}", w=w, yes=np.bool_(True))
save("wide", f"(float[1,1,64,64] x) => (float[1,1,64,64] y) {{ a = {conv}(x, u) b = {conv}(a, w) y = {conv}(b, v) }}",
     u=s.normal(16, 1, 3, 3), w=w, v=s.normal(1, 16, 3, 3))
np.save("yes.npy", np.bool_(True))
save("gelu", f"({image} x) => ({image} y) {{ a = {conv}(x, w) y = Gelu(a) }}", opset=20, w=w)
save("softmax", f"({image} x) => ({image} y) {{ a = {conv}(x, w) y = Softmax(a) }}", w=w)
save("sized", f"({image} x, int64[4] s) => (float[?,?,?,?] y) {{ a = Reshape(x, s) y = {conv}(a, w) }}", w=w)
quantize_dynamic("plain.onnx", "dynamic.onnx")
np.save("shape.npy", np.int64([1, 16, 32, 32]))
named = onnx.load("plain.onnx")
for i, node in enumerate(named.graph.node):
    node.name = f"it's $(touch hit) [{i}]"
onnx.save(named, "named.onnx")
END
  for model in *.onnx; do
    onnx2ir -q "$model" -o "${model%.onnx}.ir"
  done
}

setup() {
  set -o pipefail
  cd "$BATS_TEST_TMPDIR" || return
  ln -s "$BATS_FILE_TMPDIR"/* .
}

# Prints a field of the report's timing or mapping, after mapping the IR on stdin with the other flags.
told() {
  irmap -q "${@:2}" | irsim -q | irreport -f json | sed -n "s/^ *\"$1\": \(.*[^,]\),\?$/\1/p" | sed -n 1p
}

near() {
  awk -v got="$1" -v want="$2" 'BEGIN { exit !(got > 0.97 * want && got < 1.03 * want) }'
}

# The first words in backticks that start with $1.
suggested() {
  [[ $output =~ \`($1[^\`]*)\` ]] && echo "${BASH_REMATCH[1]}"
}

@test "an If takes as long as its slower branch, and a Loop as all its trips" {
  plain=$(ircrop -q -t ti-am62a --deny Conv plain.ir | told latency_ms)
  near "$(ircrop -q -t ti-am62a if.ir | told latency_ms)" "$plain"
  near "$(ircrop -q -t ti-am62a loop.ir | told latency_ms)" "$(awk "BEGIN { print 50 * $plain }")"
  [[ $(ircrop -q -t ti-am62a loop.ir | told calibration) != *trip* ]]
  [[ $(ircrop -q -t ti-am62a open.ir | told calibration) == *"for 1 trip of Loop"* ]]
}

@test "a model that the host runs alone has its weights reported" {
  near "$(ircrop -q -t ti-am62a --deny Conv plain.ir | told weight_bytes)" $((16 * 16 * 9 * 4))
}

@test "only a change that bears on time takes the errors out of the label" {
  ircrop -q -t stm32n6 --keep-small plain.ir -o cut.ir
  for setting in clock_mhz=1000 external_ram=64MiB title=ours; do
    [[ $(told calibration --set "$setting" < cut.ir) == *"left out of the fit"* ]]
  done
  for setting in clock_mhz=800 array.lanes=8 cpu.clock_mhz=600 sram=1MiB external_ram=0; do
    [[ $(told calibration --set "$setting" < cut.ir) == '"not calibrated"' ]]
  done
  echo '{extends: stm32n6, operators: {Erf: false}}' > rules.yaml
  echo '{extends: stm32n6, hardware: {clock_mhz: 800}}' > slow.yaml
  echo '{extends: slow.yaml, hardware: {calibration: {figures: 2}}}' > fitted.yaml
  [[ $(ircrop -q -t rules.yaml --keep-small plain.ir | told calibration) == *"left out of the fit"* ]]
  [[ $(ircrop -q -t slow.yaml --keep-small plain.ir | told calibration) == '"not calibrated"' ]]
  [[ $(ircrop -q -t fitted.yaml --keep-small plain.ir | told calibration) == '"fitted, not cross-validated"' ]]
}

@test "macs chooses a size, for the estimate and for the compiler" {
  ircrop -q -t ethos-u55 --keep-small plain.ir -o cut.ir
  for macs in 32 64 128 256; do
    near "$(told peak_macs_per_s --set "macs=$macs" < cut.ir)" "$((macs * 500000000))"
  done
  ircrop -t ethos-u85 --set buffer=7KiB --set macs=2048 --show-target > whole.yaml
  ircrop -t whole.yaml --show-target | cmp - whole.yaml
  grep -m1 '^    "buffer": 7168' whole.yaml
  grep '^      "accelerator": "ethos-u85-2048"' whole.yaml
  run -2 irmap --set macs=512 cut.ir -o mapped.ir
  [[ $output == *"one of 32 64 128 256"* ]]
}

@test "the larger memory that irmap names holds the model" {
  ircrop -q -t ethos-u55 --keep-small wide.ir -o cut.ir
  while read -r settings; do
    read -ra flags <<< "$settings"
    run -1 irmap "${flags[@]}" cut.ir -o mapped.ir
    sh -c "irmap -q $settings $(suggested irmap | cut -d' ' -f2-) cut.ir -o mapped.ir"
  done << END
--set sram=6000
--set sram=70000 --set cascade_layers=1 --set cores=2
--set sram=0 --set external_ram=1000
--set external_flash=1000
--set external_flash=0 --set flash=1000
END
}

@test "a layer with no tile can be left on the host as told, whatever it is called" {
  crop='ircrop -q -t axelera-metis --keep-small --set buffer=1000 named.ir -o cut.ir'
  for _ in first second; do
    sh -c "$crop"
    run -1 irmap cut.ir -o mapped.ir
    crop+=" $(suggested --deny-node)"
  done
  sh -c "$crop"
  irmap -q cut.ir -o mapped.ir
  [ ! -e hit ]
}

@test "patches are advised only where they bring the arena into a bank" {
  ircrop -q -t stm32h747i-disco --set ram_reserve=0 wide.ir -o cut.ir
  irmap -q --set ram_banks=400KiB cut.ir | irreport -f json | grep 'irmap --patches always'
  irmap -q --set ram_banks=400KiB --patches always cut.ir | irreport -f json > patched.json
  irmap -q --set ram_banks=40KiB cut.ir | irreport -f json > hopeless.json
  run -1 grep 'arena is in external RAM' patched.json hopeless.json
}

@test "each remedy that names a flag or a command puts the node on the accelerator" {
  remedy() {
    ircrop -q -t "$1" --keep-small "$2.ir" -o cut.ir
    run -0 "$PYTHON" -c 'import json, sys; print(*(o["fix"] for o in json.load(sys.stdin)["crop"]["obstacles"]))' \
      < <(irreport -f json cut.ir)
  }
  remedy ti-am62a if
  sh -c "$(suggested onnx2ir | sed s/VALUE/yes.npy/) if.onnx" | ircrop -q -t ti-am62a --no-split -o whole.ir
  remedy ti-am62a sized
  sh -c "$(suggested onnx2ir | sed s/VALUE/shape.npy/) sized.onnx" | ircrop -q -t ti-am62a --no-split -o whole.ir
  remedy axelera-metis gelu
  ircrop -q -t axelera-metis --no-split "${output%% *}" gelu.ir -o whole.ir
  remedy stm32n6 softmax
  sh -c "ircrop -q -t stm32n6 --no-split ${output#*add } softmax.ir -o whole.ir"
  remedy ethos-u55 dynamic
  sh -c "$(suggested irquant | sed s/DATA/random/) -q --method minmax cut.ir" | irreport -f json | grep '"host_nodes": 0'
}

@test "the advice on narrower weights and on float ports can be followed" {
  ircrop -q -t memryx-mx3 --keep-small --set weight_memory=2500 --set max_chips=1 --set chips=1 plain.ir -o cut.ir
  run -1 irmap cut.ir -o mapped.ir
  sh -c "$(suggested irquant | sed s/DATA/random/) -q --method minmax cut.ir" | irmap -q -o mapped.ir
  ircrop -q -t stm32n6 --keep-small --set external_flash=2000 plain.ir -o cut.ir
  run -1 irmap cut.ir -o mapped.ir
  [[ $output != *weight-bits* ]] # its parts could not hold them
  ircrop -q -t ethos-u55 --keep-small --set cpu.clock_mhz=10 plain.ir | irquant -q -c random --method minmax -o floats.ir
  irmap -q floats.ir | irsim -q | irreport -f json | grep 'irquant -c DATA --io int8'
  irquant -q -c random --io int8 floats.ir | irmap -q | irsim -q | irreport -f json > codes.json
  run -1 grep 'converting float' codes.json
}

@test "only chips that can work together are used, and no track of the trace overlaps itself" {
  ircrop -q -t memryx-mx3 --keep-small --set weight_memory=800 plain.ir -o cut.ir
  [[ $(told chips --chips auto --set chip_counts=null < cut.ir) == 6 && $(told chips --chips auto < cut.ir) == 8 ]]
  run -1 irmap --chips 6 cut.ir -o mapped.ir
  sh -c "$(suggested irmap) -q cut.ir -o mapped.ir"
  ircrop -q -t memryx-mx3 --keep-small wide.ir | irmap -q --chips 1 | irsim -q | irreport -f trace > trace.json
  "$PYTHON" - << 'END'
import json
spans = sorted((e["tid"], e["ts"], e["ts"] + e["dur"]) for e in json.load(open("trace.json"))["traceEvents"] if e["ph"] == "X")
assert len(spans) > 3 and all(a[0] != b[0] or a[2] <= b[1] + 1e-3 for a, b in zip(spans, spans[1:])), spans
END
}

@test "a core's time follows from its instructions, and ST's runtime is named" {
  ircrop -q -t cortex-m4 plain.ir | irquant -q -c random --method minmax -o m4.ir
  count=$(told instructions < m4.ir)
  near "$(told latency_ms --set cpu.clock_mhz=1 --set cpu.instruction_cycles=2 < m4.ir)" "$((count / 500))"
  [[ $(ircrop -q -t stm32h7 plain.ir | told calibration) == *"for ST's runtime"* ]]
}
