load common

@test "irfit goes on until an invented compiler takes every part" {
  "$PYTHON" "$ROOT/tests/oracle/fit.py"
}

@test "without --test, irfit uses the target's recipe" {
  PATH=$ROOT/tests/standins:$(dirname "$PYTHON"):$PATH
  onnx2ir "$FIXTURES/models/fashion-mobilenetv2.onnx" | ircrop -t memryx-mx3 --keep-small -o cut.ir
  run -0 irfit cut.ir -o fitted.ir
  [[ $output == *"takes the part, after 1 call;"* ]]
}
