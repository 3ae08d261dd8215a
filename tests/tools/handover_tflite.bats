load common

setup_file() {
  export MODELS=$BATS_FILE_TMPDIR
  cd "$MODELS" || return
  "$PYTHON" "$ROOT/tests/oracle/handover_models.py"
  # A TFLite file holds its tensors' names as text, so a name can stand for what Vela dislikes.
  cat > own.yaml << 'END'
extends: ethos-u55
recipe:
  command: |
    [ "$(head -c 8 "$1" | tail -c 4)" = TFL3 ] || exit 78
    [ -z "$REFUSED" ] || ! grep -q "$REFUSED" "$1"
END
  onnx2ir cut.onnx | ircrop -t ./own.yaml --keep-small | irquant -q -c random --method minmax -o cut.ir
}

field() {
  "$PYTHON" -c "import json; m = json.load(open('out/manifest.json')); print($1)"
}

@test "an accelerator's parts take and give codes with their channels last, and compute irsim's bytes" {
  ir2tflite --split out -c random "$MODELS/cut.ir"
  [ "$(field '*(s["file"] for s in m["segments"])')" = "part0_accelerator.tflite part1_host.tflite part2_accelerator.tflite" ]
  [ "$(field '*(m["segments"][0][key] for key in ("form", "exact", "integer_ports", "channels_last"))')" = \
    "integer True ['x', 'r'] ['x', 'r']" ]
  "$PYTHON" -c "
from ai_edge_litert.interpreter import Interpreter
port = Interpreter('out/part0_accelerator.tflite').get_input_details()[0]
assert (port['dtype'].__name__, list(port['shape'])) == ('int8', [1, 6, 8, 3]), port"
  make -C out
  [ -f out/part0_accelerator.done ] && [ -f out/part2_accelerator.done ]
  "$PYTHON" out/run.py --check --save board.npz
  irsim -i board.npz --against board.npz --tolerance 100 out/model.ir > /dev/null
}

@test "make check notices a TFLite part that computes something else" {
  ir2tflite --split out -c random "$MODELS/cut.ir"
  "$PYTHON" -c "
from pathlib import Path
from ai_edge_litert.interpreter import Interpreter
path = Path('out/part0_accelerator.tflite')
part = Interpreter(model_content=path.read_bytes())
weights = next(part.get_tensor(t['index']) for t in part.get_tensor_details() if list(t['shape']) == [4, 3, 3, 3])
changed = weights.copy()
changed.flat[0] ^= 16
path.write_bytes(path.read_bytes().replace(weights.tobytes(), changed.tobytes()))"
  run -2 make -C out check
  [[ $output == *"FAIL  part0_accelerator.tflite"*"ok    part1_host"* ]]
}

@test "a compiler that fails on a TFLite part gets an irshrink command, which keeps layers whole" {
  ir2tflite --split out "$MODELS/cut.ir"
  export REFUSED=serving_default
  run -2 make -C out
  hint=$(grep irshrink <<< "$output")
  cd out
  run -0 sh -c "$hint"
  [[ $output == *"2 of 2 nodes"*"--deny-node"* ]]
}

@test "irshrink exports what the target takes, unless it is told otherwise" {
  for case in tflite: onnx:--qdq onnx:--float 'tflite:--tflite --float'; do
    # shellcheck disable=SC2086
    run -1 irshrink ${case#*:} --test 'echo {} > seen' "$MODELS/cut.ir"
    [[ $(< seen) == *.${case%:*} ]]
  done
  run -2 irshrink --tflite --qdq --test 'false {}' "$MODELS/cut.ir"
}

@test "a scrubbed folder has no names and still passes its check" {
  onnx2ir "$MODELS/awkward.onnx" | ircrop -t ethos-u55 --keep-small | irquant -q -c random --method minmax |
    ir2tflite --scrub --split out -c random
  run -1 grep -r 'touch' out --include '*.tflite' --include '*.json' --include '*.ir' --include '*.npz'
  make -C out check
}

@test "a host part that TFLite cannot express is ONNX, and a compiler of ONNX is not given TFLite" {
  onnx2ir "$MODELS/edges.onnx" | ir2tflite --split out -c random
  [ "$(field 'm["segments"][0]["file"]')" = part0_host.onnx ]
  make -C out check
  onnx2ir "$MODELS/cut.onnx" | ircrop -t rk3588 --keep-small | ir2tflite --split out
  run -2 make -C out
  [[ $output == *"ir2onnx --split"* ]]
}
