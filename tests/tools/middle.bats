load common

@test "masks and outputs in the middle of a model survive quantization" {
  "$PYTHON" "$ROOT/tests/oracle/quant_middle.py"
}
