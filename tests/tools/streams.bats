load common

@test "state is carried through each file, and quantizing is judged with it" {
  "$PYTHON" "$ROOT/tests/oracle/streams.py" closed_loop quantized
}

@test "generated C keeps its state, or the caller's" {
  "$PYTHON" "$ROOT/tests/oracle/streams.py" firmware
}

@test "TFLite's variables and the hand-over carry state from its first value" {
  "$PYTHON" "$ROOT/tests/oracle/streams.py" exports first_values
}

@test "sound and a table's rows are cut into frames" {
  "$PYTHON" "$ROOT/tests/oracle/streams.py" sound table_windows
}

@test "generated C transforms as numpy does, at any length" {
  "$PYTHON" "$ROOT/tests/oracle/fourier.py"
}

@test "a spectrum keeps its precision ahead of a logarithm" {
  "$PYTHON" "$ROOT/tests/oracle/streams.py" front_end
}

@test "a named method protects a front end and a state, and streams are compared side by side" {
  "$PYTHON" "$ROOT/tests/oracle/streams_named.py" front_end wide_state several_streams
}

@test "a cache that only shifts is a ring in generated C" {
  "$PYTHON" "$ROOT/tests/oracle/streams_rings.py"
}

@test "TFLite Micro carries the variables, and Vela leaves only them on the CPU" {
  "$PYTHON" "$ROOT/tests/oracle/streams_micro.py"
}

@test "recurrent layers work in integers, at any length and in any direction" {
  "$PYTHON" "$ROOT/tests/oracle/streams_recurrent.py" forms extremes large_states between_layers \
    after_wide_codes on_an_accelerator
}

@test "the subgraphs of If, Loop and Scan are quantized" {
  "$PYTHON" "$ROOT/tests/oracle/streams_recurrent.py" bodies
}
