load common

@test "a signal among the final renames mixes no files" {
  "$PYTHON" "$ROOT/tests/oracle/interrupted.py"
}
