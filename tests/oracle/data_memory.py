"""What one stage is told about the samples holds in the later ones."""

from pathlib import Path

import msgpack
import numpy as np
from data_support import echo, refused, seen
from numpy.testing import assert_allclose, assert_array_equal
from onnx_support import imported, integers, model, normal, reference, run_tests, tool
from PIL import Image

PIXELS = integers(np.uint8, 0, 256, 6, 8, 3)
ML = ', "ai.onnx.ml": 3'


def told(ir, *flags):
    return tool("irsim", *flags, data=ir)


def stored(ir):
    return msgpack.unpackb(ir[:-9])["source"].get("preprocessing")


def test_each_flag_holds_until_it_is_given_again():
    Image.fromarray(PIXELS).save("p.png")
    flags = ("--mean", "1,2,3", "--std", "4", "--bgr")
    for ir in (told(echo("float[1,6,8,3]"), *more, *flags) for more in (("-i", "p.png"), ())):
        ir = tool("ircrop", "-t", "stm32h7", data=ir)
        assert_allclose(seen(ir, "p.png")[0], (PIXELS[..., ::-1] - [1.0, 2, 3]) / 4)
        assert_allclose(seen(ir, "p.png", "--std", "2")[0], (PIXELS[..., ::-1] - [1.0, 2, 3]) / 2)
        assert_allclose(seen(told(ir, "--no-bgr"), "p.png")[0], (PIXELS - [1.0, 2, 3]) / 4)
    boxed = told(echo("float[1,8,8,3]"), "--letterbox")
    assert_array_equal(seen(boxed, "p.png")[0, 1:7], PIXELS)
    assert_array_equal(seen(boxed, "p.png", "--no-letterbox")[0], Image.fromarray(PIXELS).resize((8, 8)))


def test_calibration_is_remembered_through_statistics_and_integer_ports():
    Image.fromarray(PIXELS).save("p.png")
    ir = imported(
        model(17, "(float[1,3,6,8] x) => (float[1,4,6,8] y) { y = Conv(x, w) }", w=normal(4, 3, 1, 1))
    )
    flags = ("--mean", "127", "--std", "128")
    Path("s.stats").write_bytes(tool("irquant", "--collect", "-c", "p.png", *flags, data=ir))
    for how in (("-c", "p.png", *flags), ("-c", "p.png", "--io", "uint8", *flags), ("--stats", "s.stats")):
        quantized = tool("irquant", *how, data=ir)
        assert_array_equal(seen(quantized, "p.png"), seen(quantized, "p.png", *flags))
        assert stored(quantized)[0]["std"] == [128] * 3


def test_flags_for_one_of_two_inputs():
    ir = told(echo("float[1,6,8,3]", "float[1,6,8,3]"), "--std", "b=2")
    assert [(entry["input"], entry["std"]) for entry in stored(ir)] == [("b", [2, 2, 2])]
    assert stored(told(echo("float[1,6,8,3]", "float[1,6,8,3]"), "--std", "2")) is None


def test_columns_are_matched_by_name():
    Path("first.csv").write_text("p,kind,q,r\n1,red,2,3\n")
    ir = told(echo("float[1,3]"), "-i", "first.csv", "--skip-column", "kind")
    for text in (
        "r,p,q\n3,1,2\n",
        "R,Q,P\n3,2,1\n",
        "id,q,r,kind,p\n7,2,3,red,1\n",
        "1,2,3\n",
        "p,b,r\n1,2,3\n",
    ):
        Path("t.csv").write_text(text)
        assert seen(ir, "t.csv").tolist() == [[1, 2, 3]], text
        assert stored(told(ir, "-i", "t.csv"))[0]["columns"] == ["p", "q", "r"]
    for text, words in (("r,b,p\n3,2,1\n", 'none is "q"'), ("q,q,r\n1,2,3\n", 'none is "p"')):
        Path("t.csv").write_text(text)
        assert words in refused(ir, "t.csv"), text


def test_a_folder_of_tables_follows_its_first():
    Path("days").mkdir()
    Path("days/1.csv").write_text("p,q,r\n1,2,3\n")
    Path("days/2.csv").write_text("r,q,p\n6,5,4\n")
    assert seen(echo("float[1,3]"), "days").tolist() == [[1, 2, 3], [4, 5, 6]]


def test_gaps_reach_only_the_columns_that_the_model_fills():
    source = model(
        17,
        """(float[1,3] x) => (float[1,2] y) {
            some, other = Split<axis = 1>(x, sizes)
            filled = ai.onnx.ml.Imputer<imputed_value_floats = [10.0, 20.0], replaced_value_float = 0.0>(some)
            rest = Relu(other)
            all = Concat<axis = 1>(filled, rest)
            y = MatMul(all, w) }""",
        ML,
        sizes=np.int64([2, 1]),
        w=normal(3, 2),
    )
    source.graph.node[1].attribute[1].f = np.nan
    Path("t.csv").write_text("p,q,r\n,2,3\n4,NA,6\nnan,,9\n")
    rows = np.float32([[np.nan, 2, 3], [4, np.nan, 6], [np.nan, np.nan, 9]])
    want = [reference(source, {"x": row[None]})["y"][0] for row in rows]
    assert_allclose(seen(imported(source), "t.csv"), want, rtol=1e-5)
    quantized = tool("irquant", "-c", "t.csv", data=imported(source))
    assert_allclose(seen(quantized, "t.csv"), want, atol=0.02 * np.abs(want).max())
    for text, words in (("1,2,\n", "(r) cause: the cell is empty"), ("inf,2,3\n", "inf")):
        Path("t.csv").write_text(f"p,q,r\n{text}")
        assert words in refused(imported(source), "t.csv")


def test_a_units_row_of_dashes_is_skipped():
    for units in ("-,-,-", "-,,-", "m,-,-"):
        Path("t.csv").write_text(f"p,q,r\n{units}\n1,2,3\n")
        assert seen(echo("float[1,3]"), "t.csv").tolist() == [[1, 2, 3]]
    Path("t.csv").write_text("p,q,r\n1,2,3\n-,-,-\n")
    assert "line 3" in refused(echo("float[1,3]"), "t.csv")


def test_raw_tensors():
    samples = normal(3, 1, 2, 5)
    samples.tofile("all.bin")
    assert_array_equal(seen(echo("float[1,2,5]"), "all.bin"), samples)
    Path("raw").mkdir()
    codes = np.int8(
        [[[-1, -40, -1, 0, 1, 2, 3, 4, 5]], [[73, 73, 42, 0, 1, 2, 3, 4, 5]]]
    )  # as JPEG and TIFF start
    for i, sample in enumerate(codes):
        sample.tofile(f"raw/{i}.raw")
    assert_array_equal(seen(echo("int8[1,9]"), "raw"), codes)
    assert "120 bytes" in refused(echo("float[1,7]"), "all.bin")
    np.save("raw/only.npy", codes[0])
    assert_array_equal(seen(echo("int8[1,9]"), "raw"), codes[0])


run_tests(globals())
