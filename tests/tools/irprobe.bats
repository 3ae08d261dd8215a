load common

@test "irprobe learns an invented chip from its compiler" {
  "$PYTHON" "$ROOT/tests/oracle/probe.py"
}
