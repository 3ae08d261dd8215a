load common

@test "arrays, folders and lists give NumPy's samples" {
  "$PYTHON" "$ROOT/tests/oracle/data_arrays.py"
}

@test "tables as people save them give the clean numbers" {
  "$PYTHON" "$ROOT/tests/oracle/data_tables.py"
}

@test "images give Pillow's pixels" {
  "$PYTHON" "$ROOT/tests/oracle/data_images.py"
}

@test "what one stage is told about the samples holds in the later ones" {
  "$PYTHON" "$ROOT/tests/oracle/data_memory.py"
}
