name: ti-am62a@10.0
extends: ti-am62a@10.1
sdk: "10.0"
sources:
  O10: TexasInstruments/edgeai-tidl-tools, docs/supported_ops_rts_versions.md at 10_00_08_00 and before
operators:
  Sqrt, Pow, Log, Exp, Abs, Floor, Sin, Asin, Asinh, HardSwish, Mish: {source: O10, supported: false}
