load common

# Six samples of 64 KiB in each byte order, and an array that no input takes.
make_archives() {
  "$PYTHON" - <<'END'
import numpy as np, onnx, onnx.parser
onnx.save(onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
    g (float[1, 16384] x) => (float[1, 16384] y) { y = Neg(x) }"""), "m.onnx")
x = np.random.default_rng(0).standard_normal((6, 1, 16384), np.float32)
np.savez("plain.npz", unused=x[:3], x=x)
np.savez("big.npz", x=x.astype(">f4"))
np.savez("want.npz", y=-x)
whole = bytearray(open("plain.npz", "rb").read())
whole[len(whole) // 2] ^= 1
open("damaged.npz", "wb").write(whole)
END
  onnx2ir m.onnx -o m.ir
}

@test "a large archive is read in place, and damage to it is found by every tool" {
  make_archives
  for threads in 1 3; do
    for archive in plain big; do
      TMPDIR=/nowhere irsim -j "$threads" m.ir -i "$archive.npz" -o /dev/null
      irsim -j "$threads" m.ir -i "$archive.npz" --save "$archive-$threads.out.npz" -o /dev/null
    done
    run -2 irsim -j "$threads" m.ir -i damaged.npz --save lost.npz -o lost.ir
    [[ $output == *CRC* && ! -e lost.npz && ! -e lost.ir ]]
  done
  for flags in --method=auto --method=minmax --collect; do
    run -2 irquant m.ir -c damaged.npz "$flags" -o lost.ir
    [[ $output == *CRC* && ! -e lost.ir ]]
  done
  "$PYTHON" - <<'END'
import glob, numpy as np
assert [np.array_equal(np.load(f)["y"], np.load("want.npz")["y"]) for f in glob.glob("*.out.npz")] == [True] * 4
END
}
