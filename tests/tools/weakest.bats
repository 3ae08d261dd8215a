load common

@test "an output is judged by its weakest part" {
  "$PYTHON" "$ROOT/tests/oracle/weakest_part.py"
}
