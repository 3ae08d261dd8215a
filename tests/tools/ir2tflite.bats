load common

@test "float models agree with onnxruntime in LiteRT, in either layout" {
  "$PYTHON" "$ROOT/tests/oracle/lite_float.py"
}

@test "quantized models give irsim's bytes in LiteRT and TFLite Micro, and Vela takes them" {
  "$PYTHON" "$ROOT/tests/oracle/lite_codes.py"
}

@test "a TFLite model that is imported and written again gives the same results" {
  "$PYTHON" "$ROOT/tests/oracle/lite_again.py"
}

@test "the same IR gives the same bytes, and --scrub leaves no name" {
  onnx2ir "$FIXTURES/models/fashion-vit.onnx" > m.ir
  ir2tflite -j 1 m.ir > m.tflite
  ir2tflite -j 2 m.ir | cmp - m.tflite
  grep -qa logits m.tflite
  ir2tflite --scrub m.ir > scrubbed.tflite
  run -1 grep -qa logits scrubbed.tflite
}
