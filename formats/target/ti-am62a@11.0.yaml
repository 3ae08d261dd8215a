# The tools of this release reach the AM62A only as a patch, 11_00_07_00, on its SDK 10.1.
name: ti-am62a@11.0
extends: ti-am62a
sdk: "11.0"
operators:
  ArgMin: {source: O, supported: false}
  TopK, GridSample:
    supported: false
    source: O
    assumed: true
    fix: TIDL has it within limits that are not described here; a target file can allow it
