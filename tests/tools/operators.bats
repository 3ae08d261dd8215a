load common

@test "operators agree with onnxruntime on seeded shapes, types and attributes" {
  "$PYTHON" "$ROOT/tests/oracle/operators.py"
}

@test "loops agree with onnxruntime, and an endless one is stopped" {
  "$PYTHON" "$ROOT/tests/oracle/operators_control.py"
}

@test "expansions are exact, and wait for shapes that only a run gives" {
  "$PYTHON" "$ROOT/tests/oracle/operators_expanded.py"
}

@test "the work inside If, Loop and Scan is counted" {
  "$PYTHON" "$ROOT/tests/oracle/operators_macs.py"
}

@test "libcommon takes the defaults of attributes from the rows" {
  cd "$ROOT/libcommon"
  run -0 grep -rlE 'ir_attr_(int|float|string)\(' .
  [ "$(sort <<< "$output" | xargs)" = "./graph/attribute.c ./graph/attribute.h ./ops/attributes.c" ]
}
