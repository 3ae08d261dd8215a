like: tflite
runs_float: true
