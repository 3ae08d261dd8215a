load common

setup_file() {
  export MODELS=$BATS_FILE_TMPDIR IRPIPE_PYTHON=$PYTHON
  (cd "$MODELS" && "$PYTHON" "$ROOT/tests/oracle/handover_models.py")
}

# hand_over MODEL TARGET [FLAG...]
hand_over() {
  onnx2ir "$MODELS/$1.onnx" | ircrop -t "$2" --keep-small | irquant -c random --method minmax |
    irmap --chips "${CHIPS:-auto}" | ir2onnx --split out "${@:3}"
}

with_sdk() {
  PATH=$ROOT/tests/standins:$PATH make -s -C out PYTHON=sdk-python "$@"
}

field() {
  "$PYTHON" -c "import json; m = json.load(open('out/manifest.json')); print($1)"
}

@test "Metis: compiles each part with the SDK's own split off, and converts at the edges" {
  run -0 hand_over cut axelera-metis -c random
  [[ $output == *forecast* ]]
  [ "$(field '[s["place"][0] + s["form"] for s in m["segments"]]')" = "['afloat', 'hfloat', 'afloat']" ]
  [ "$(field 'm["tensors"]["r"]["layout"], m["tensors"]["r"]["shape"]')" = "NCHW [1, 4, 6, 8]" ]
  [[ $(head -n 1 out/compile.py) == *"NOT RUN"* ]]
  with_sdk all check-board
}

@test "MX3: one call for all parts, with irmap's chips" {
  CHIPS=2 hand_over cut memryx-mx3 -c random
  with_sdk all check-board
  grep -q '"chips": 2, .*part0_accelerator.*part2_accelerator' out/parts.dfp
}

@test "TI: QDQ parts go in pre-quantized, and the padded rank is undone" {
  hand_over cut ti-am62a -c random
  [ "$(field 'm["segments"][0]["form"], m["tensors"]["x"]["quantization"]["type"][-4:]')" = "qdq int8" ]
  with_sdk all check-board
}

@test "ST and RK3588 compile and run" {
  for target in stm32n6 rk3588; do
    hand_over cut "$target" -c random
    with_sdk all check-board NEURAL_ART="default@$ROOT/tests/standins/board/profile.json"
  done
}

@test "a failing compiler gets an irfit command, after which the parts compile" {
  cat > own.yaml << 'END'
extends: rk3588
recipe:
  command: '! grep -q Relu "$1"'
END
  hand_over cut own.yaml
  run -2 make -C out
  hint=$(grep ' irfit ' <<< "$output")
  (cd out && sh -c "$hint")
  [[ $(irreport out/fitted.ir) == *"a real compiler has taken"* ]]
  ir2onnx --split again out/fitted.ir
  make -C again
}

@test "a layer that Rockchip's toolkit leaves on the CPU is a failure" {
  hand_over cut rk3588 -c random
  STANDIN_LEAVES_ON_CPU=Relu run -2 with_sdk
  [[ $output == *"on the CPU"*"Relu Relu:"* ]]
}

@test "Ethos-U says that Vela takes only TFLite" {
  run -0 hand_over cut ethos-u55
  [[ $output == *"only TFLite"* ]]
  run -2 with_sdk
  [[ $output == *"only TFLite"* && $output != *irshrink* ]]
  printf '....TFL3' > 'my model.tflite'
  with_sdk TFLITE='../my model.tflite'
  [ -f 'out/vela/my model_vela.tflite' ]
}

@test "a failing compiler gets an irshrink command that finds the node" {
  hand_over cut axelera-metis -c random
  export STANDIN_FAILS_ON=Relu
  run -2 with_sdk
  hint=$(grep irshrink <<< "$output")
  cd out
  PATH=$ROOT/tests/standins:$PATH run -0 sh -c "$hint"
  [[ ${lines[-1]} == *"--deny-node Relu"* ]]
}

@test "a hanging compiler is stopped" {
  hand_over cut memryx-mx3
  STANDIN_HANGS_ON=Relu run -2 with_sdk TIME_LIMIT=1
  [[ $output == *"stopped after 1 seconds"*"irshrink --segment 2"* ]]
}

@test "nothing is calibrated or checked without samples" {
  hand_over cut axelera-metis
  run -2 with_sdk
  [[ $output == *"no samples"* && $output != *irshrink* ]]
  run -2 make -C out check
}

@test "make check notices a part that computes something else" {
  hand_over cut memryx-mx3 -c random
  make -C out check
  "$PYTHON" -c "
import onnx
part = onnx.load('out/part0_accelerator.onnx')
part.graph.node[-1].op_type = 'Abs'
onnx.save(part, 'out/part0_accelerator.onnx')"
  run -2 make -C out check
  [[ $output == *"FAIL  part0_accelerator"*"ok    part1_host"* ]]
}

@test "names stay text, and the runner's results can be held against irsim" {
  hand_over awkward ti-am62a -c random
  with_sdk all
  "$PYTHON" out/run.py --check --save board.npz
  irsim -i board.npz --against board.npz out/model.ir > /dev/null
  [ "$(field 'm["segments"][1]["outputs"]')" = "['mid_dle_0_touch_hit_']" ]
  [ -z "$(find . -name hit)" ]
}

@test "an uncut model with an input, a constant and open shapes as outputs" {
  onnx2ir "$MODELS/edges.onnx" | ir2onnx --split out -c random
  make -C out all check
  "$PYTHON" out/run.py --save all.npz
  [ "$(field 'm["outputs"], m["tensors"]["found"]["shape"]')" = "['x', 'c', 'found', 'y'] [2, None]" ]
}

@test "scalars are fed to onnxruntime as arrays" {
  onnx2ir "$MODELS/scalars.onnx" | ircrop -t memryx-mx3 --keep-small | ir2onnx --split out -c random
  make -C out check
  cd out
  "$PYTHON" -c "
import run
part = run.FOLDER / 'part1_host.onnx'
run.session(part).run(None, run.calibration_samples(part)[0])"
}

@test "no part leaves the target's opsets without a word" {
  onnx2ir "$MODELS/cut.onnx" > model.ir
  printf 'opsets: {min: 19}\noperators: {Conv Relu: }\n' > new.yaml
  ircrop -t new.yaml model.ir > new.ir
  ir2onnx --split out new.ir
  [ "$(field '{s["opset"] for s in m["segments"]}')" = "{19}" ]
  run -0 ir2onnx --split out --opset 17 new.ir
  [[ $output == *"takes opsets 19 to"* ]]
  ircrop -t new.yaml --set 'opsets={max: 10}' model.ir > old.ir
  run -1 ir2onnx --split out old.ir
  [[ $output == *"stops at opset 10"*"--opset 11"* ]]
  run -0 ir2onnx --split out --opset 11 old.ir
  run -0 ir2onnx -o whole.onnx old.ir
  [[ $output == *"which the target does not take"* ]]
}

@test "a folder is renewed whole, and other files in it stay" {
  hand_over cut memryx-mx3
  touch out/notes.txt
  cp -r out before
  run -2 hand_over cut memryx-mx3 -c missing.npz
  diff -r before out
  onnx2ir "$MODELS/cut.onnx" | ir2onnx --split out
  [ -f out/notes.txt ] && [ ! -e out/part2_accelerator.onnx ]
}

@test "a user's recipe keeps its settings as text, and its files inside the folder" {
  cat > own.yaml << 'END'
extends: memryx-mx3
recipe:
  settings: {word: "it's $(touch hit)"}
  command: echo {{word}} > said
END
  hand_over cut own.yaml
  make -C out
  [ "$(cat out/said)" = "it's \$(touch hit)" ]
  echo '  files: {../escape: text}' >> own.yaml
  run -2 hand_over cut own.yaml
  [ ! -e escape ]
}

@test "a model quantized before the cut is sent to irquant" {
  onnx2ir "$FIXTURES/models/tabular-gemm.onnx" | irquant -q -c random --method minmax |
    ircrop -t ti-am62a --keep-small -o cut.ir
  irreport cut.ir | grep -x ' *\$ irquant'
  run -0 ir2onnx cut.ir --split out
  [[ $output == *"irquant after ircrop"* ]]
  run -0 bash -c 'irquant cut.ir | ir2onnx --split out'
  [[ $output != *"irquant after ircrop"* ]]
}

@test "a fresh folder passes its check, a broken one fails it, and the measure is irsim's" {
  "$PYTHON" "$ROOT/tests/oracle/handover_check.py"
}
