load common

@test "every command in PIPELINES.md runs" {
  mkdir files sections
  cp "$FIXTURES/models/fashion-mobilenetv2.onnx" files/model.onnx
  cp "$FIXTURES/models/fashion-vit.onnx" files/vit.onnx
  cp "$FIXTURES/models/tabular-mlp.onnx" files/table.onnx
  cp "$FIXTURES/models/tabular.csv" files/table.csv
  cp -r "$FIXTURES/images" files/
  for maker in "$ROOT"/tests/oracle/recipe_files/*.py; do
    (cd files && "$PYTHON" "$maker")
  done
  awk '/^```/ { inside = $0 == "```sh"; next }
    inside { print > file; next }
    /^## / { file = sprintf("sections/%02d.sh", ++count); print "# " $0 > file }' "$ROOT/PIPELINES.md"

  PATH=$(dirname "$PYTHON"):$ROOT/tests/standins:$PATH
  export MAKEFLAGS="-I $ROOT/scripts" PARALLEL=--will-cite
  for section in "$PWD"/sections/*.sh; do
    rm -rf work && cp -r files work
    [ "$(wc -l < "$section")" -gt 1 ]
    (cd work && bash -e -o pipefail "$section" > ../log 2>&1) || { cat "$section" log && false; }
  done
}
