load common

@test "old and new opsets keep their meaning both ways" {
  "$PYTHON" "$ROOT/tests/oracle/onnx_opsets.py"
}

@test "quantized models fold, and export as clean QDQ or float" {
  "$PYTHON" "$ROOT/tests/oracle/onnx_quantized.py"
}

@test "the newest opsets' operators and the retired ones are written with the IR's" {
  "$PYTHON" "$ROOT/tests/oracle/onnx_rewritten.py"
}

@test "exports of training with quantization are taken as quantized" {
  "$PYTHON" "$ROOT/tests/oracle/onnx_trained.py"
}

@test "a quantized model keeps its clamps in float and on wider grids" {
  "$PYTHON" "$ROOT/tests/oracle/onnx_clamps.py"
  "$PYTHON" "$ROOT/tests/oracle/onnx_grids_random.py" 6
}

@test "subgraphs, functions and external data import, and invalid graphs do not" {
  "$PYTHON" "$ROOT/tests/oracle/onnx_structure.py"
}

@test "a file and a pipe give the same export" {
  onnx2ir "$FIXTURES/models/fashion-vit.onnx" | ir2onnx -o file.onnx
  onnx2ir -j 1 < <(cat "$FIXTURES/models/fashion-vit.onnx") | ir2onnx > pipe.onnx
  cmp file.onnx pipe.onnx
}

@test "ir2onnx refuses flags that contradict each other" {
  onnx2ir "$FIXTURES/models/tabular-gemm.onnx" > m.ir
  run -2 ir2onnx --float --qdq m.ir
  run -2 ir2onnx --opset 10 m.ir
  run -2 ir2onnx -c random m.ir
  run -2 ir2onnx --split out -o m.onnx m.ir
  run -2 ir2onnx --split out --scrub -c "$FIXTURES/models/tabular.csv" m.ir
  [[ $output == *"-c random"* ]]
  [ ! -e out ]
}

@test "a Git LFS pointer in the place of the weights is named" {
  onnx2ir "$FIXTURES/models/fashion-vit.onnx" | ir2onnx --external-data -o m.onnx
  printf 'version https://git-lfs.github.com/spec/v1\nsize 12\n' > m.onnx.data
  run -2 onnx2ir m.onnx -o m.ir
  [[ $output == *m.onnx.data*"git lfs pull"* ]]
}
