source: Vela's README and OPTIONS.md
tool: Arm Vela
tested: compiled with release 5.2.0; NOT RUN on a board
takes: tflite
time_limit_s: 1800
settings:
  system: Ethos_U55_High_End_Embedded
  memory: Shared_Sram
command: |
  # Vela succeeds whatever it leaves on the CPU, so its summary has to be read.
  run_vela() {
    mkdir -p vela
    log=vela/$(basename -- "$1" .tflite).log
    vela --accelerator-config {{accelerator}} --config Arm/vela.ini --system-config {{system}} \
      --memory-mode {{memory}} --output-dir vela -- "$1" > "$log"
    status=$?
    cat "$log"
    [ "$status" -eq 0 ] || exit "$status"
  }

  for part in "$@"; do
    case $part in *.onnx)
      echo "Vela takes only TFLite: write the parts with ir2tflite --split" >&2
      exit 78
    esac
    run_vela "$part"
    if ! grep -q '^CPU operators = 0 ' "$log"; then
      echo "Vela left operators of $part on the CPU that irpipe placed on the NPU: see $log" >&2
      exit 1
    fi
  done
  [ $# -eq 0 ] || exit 0

  # The parts are in ONNX, so Vela gets the original file, and makes its own cut.
  source={{source}}
  model=${TFLITE:-${source:+../$source}}
  if [ ! -f "$model" ]; then
    echo "Vela takes only TFLite: write the parts with ir2tflite --split," \
      "or name the model's int8 .tflite file with make TFLITE=PATH" >&2
    exit 78
  fi
  run_vela "$model"
  if grep -q '^NPU operators = 0 ' "$log"; then
    echo "Vela put nothing of $model on the NPU: quantize it with irquant," \
      "and write the parts with ir2tflite --split" >&2
    exit 1
  fi
