load common

# An ONNX file holds its operators' names as text, so grep stands for a compiler.
trips_over() {
  echo "if grep -q $1 {}; then ${2:-echo list index out of range; exit 1}; fi"
}

setup_file() {
  export MODEL=$BATS_FILE_TMPDIR/model.ir
  onnx2ir "$FIXTURES/models/tabular-gemm.onnx" -o "$MODEL"
}

@test "it finds the node, and ends with a flag that moves it to the host" {
  irshrink --test "$(trips_over Softmax)" --match 'out of r.nge' "$MODEL" -o small.ir 2> said
  [ "$(irreport -f json small.ir | grep -c '"op"')" -eq 1 ]
  flag=$(tail -n 1 said | sed 's/.*ircrop //')
  eval "ircrop -t ti-am62a --keep-small $flag" < "$MODEL" | ir2onnx --split out
  grep -q Softmax out/*_host.onnx
  run -1 grep -q Softmax out/*_accelerator.onnx
}

# A kill takes effect when its process next runs, which on a busy machine may be a while.
ends() {
  for _ in {1..300}; do
    grep -qs '^State:.[SR]' "/proc/$1/status" || return 0
    sleep 0.1
  done
  false
}

@test "a hung command is killed with all that it started" {
  irshrink --timeout 0.7 --test "$(trips_over Softmax 'sleep 600 & echo $! >> pids; wait')" "$MODEL" -o small.ir
  irreport -f ir small.ir | grep -q Softmax
  [ -s pids ]
  while read -r pid; do
    ends "$pid"
  done < pids
}

@test "a call that is slow once is not taken for a hang" {
  slow_once='if [ -e called ] && [ ! -e slept ]; then touch slept; sleep 600; fi; touch called'
  run -0 irshrink --timeout 1 --test "$slow_once; $(trips_over Softmax)" "$MODEL" -o small.ir
  [[ $output == *"no hang"*"1 of 6 nodes"*Softmax* ]]
}

@test "it says when the rest fails too" {
  run -0 irshrink --test "$(trips_over Relu)" "$MODEL" -o small.ir
  [[ $output == *"--deny Relu"* ]]
}

@test "it blames no node when only size matters" {
  onnx2ir "$FIXTURES/models/fashion-mobilenetv2.onnx" -o big.ir
  half=$(($(ir2onnx big.ir | wc -c) * 3 / 4))
  run -0 irshrink --test "test \$(wc -c < {}) -lt $half" big.ir -o small.ir
  [[ $output == *"only size"* && $output != *--deny-node* ]]
}

@test "an interrupt keeps the best result so far" {
  # shellcheck disable=SC2016
  run -0 irshrink --test 'echo {} >> calls; [ $(wc -l < calls) -lt 3 ] || { kill $PPID; sleep 600; }; false' \
    "$MODEL" -o best.ir
  [[ $output == *"best so far has 3 of 6 nodes"* ]]
  ir2onnx best.ir -o best.onnx
  [ ! -e "$(dirname "$(head -n 1 calls)")" ]
}

@test "a model that does not fail in the way asked for is status 1" {
  run -1 irshrink --test 'true {}' "$MODEL"
  [[ $output == *"passes on the whole model"* ]]
  run -1 irshrink --test 'echo no licence; false {}' --match range "$MODEL"
  [[ $output == *"no licence"* ]]
}

@test "bad usage is status 2" {
  run -2 irshrink "$MODEL"
  run -2 irshrink --test false "$MODEL"
  run -2 irshrink --test 'no-such-compiler {}' "$MODEL"
  run -2 irshrink --test 'false {}' --match '(' "$MODEL"
  run -2 irshrink --test 'false {}' --segment 3 "$MODEL"
}

@test "--scrub leaves nothing private, and a model that runs" {
  "$PYTHON" "$ROOT/tests/oracle/scrub.py"
}

@test "the file's path stays one word inside the command's own quotes" {
  export TMPDIR="$PWD/a 'b' \$(touch ran)"
  mkdir "$TMPDIR"
  for path in '{}' '"{}"' "'{}'"; do
    irshrink --test "! grep -q Softmax $path" "$MODEL" -o small.ir 2> said
    grep -q '^irshrink: 1 of' said
  done
  [[ ! -e ran && -z $(ls -A "$TMPDIR") ]]
}

@test "the flag that it prints also finds a node whose name cannot be printed" {
  "$PYTHON" -c 'import onnx_support as s
made = s.model(17, "(float[4] x) => (float[4] y) { y = Relu(x) }")
made.graph.node[0].name = "two\nlines\x1b[*"
open("odd.ir", "wb").write(s.imported(made))'
  irshrink --test 'false {}' odd.ir -o small.ir 2> said
  eval "$(sed -n 's/.*around it: //p' said) -t stm32h7 odd.ir" | irreport --require 'host_nodes==1'
}
