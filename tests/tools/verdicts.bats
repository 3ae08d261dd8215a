load common

@test "an output is judged by its weakest part" {
  "$PYTHON" "$ROOT/tests/oracle/weakest_part.py"
}

@test "each command that a report suggests gets the user further" {
  "$PYTHON" "$ROOT/tests/oracle/report_advice.py"
}
