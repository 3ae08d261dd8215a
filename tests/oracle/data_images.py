"""Images give what Pillow gives."""

import resource
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
from data_support import all_seen, echo, refused, seen
from numpy.testing import assert_allclose, assert_array_equal
from onnx_support import integers, refusal, run_tests, tool
from PIL import Image, ImageOps, PngImagePlugin

PHOTO = Image.fromarray(integers(np.uint8, 0, 256, 23, 37, 4))
COLOUR, GREY = echo("float[1,18,50,3]"), echo("float[1,1,30,9]")


def matches_pillow(path):
    upright = ImageOps.exif_transpose(Image.open(path))
    assert_array_equal(seen(COLOUR, path)[0], upright.convert("RGB").resize((50, 18)), err_msg=path)
    assert_array_equal(seen(GREY, path)[0, 0], upright.convert("L").resize((9, 30)), err_msg=path)


def test_every_mode():
    modes = {"png": "1 L LA P RGB RGBA", "JPG": "L RGB CMYK", "tif": "1 L LA P RGB RGBA CMYK"}
    modes |= {"webp": "RGB RGBA", "bmp": "1 L P RGB RGBA"}
    for extension, names in modes.items():
        for mode in names.split():
            source = PHOTO if "A" in mode else PHOTO.convert("RGB")
            source.convert(mode).save(f"{mode}.{extension}")
            matches_pillow(f"{mode}.{extension}")
    PHOTO.convert("RGB").save("progressive.jpeg", progressive=True)
    matches_pillow("progressive.jpeg")


def test_webp_in_its_other_forms():
    PHOTO.save("lossless.webp", lossless=True)
    PHOTO.save("moving.webp", save_all=True, append_images=[PHOTO.rotate(90)])
    PHOTO.convert("RGB").save("misnamed.jpg", "WEBP")
    for path in ("lossless.webp", "moving.webp", "misnamed.jpg"):
        matches_pillow(path)


def test_a_bmp_from_the_top_down():
    PHOTO.convert("RGB").save("p.bmp")
    whole = bytearray(Path("p.bmp").read_bytes())
    struct.pack_into("<i", whole, 22, -PHOTO.height)
    Path("p.bmp").write_bytes(whole)
    matches_pillow("p.bmp")


def test_a_webp_or_bmp_that_is_cut_short():
    for path in map(Path, ("cut.webp", "cut.bmp")):
        PHOTO.convert("RGB").save(path)
        path.write_bytes(path.read_bytes()[:-40])
        assert "cut short" in refused(COLOUR, path)


def test_exif_rotation():
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        for path in (f"{orientation}.jpg", f"{orientation}.png", f"{orientation}.webp"):
            PHOTO.convert("RGB").save(path, exif=exif)
            matches_pillow(path)


def test_orientation_wherever_it_is_kept():
    exif, xmp = Image.Exif(), '<x tiff:Orientation="6"/>'
    exif[0x0112] = 6
    photo = PHOTO.convert("RGB")
    photo.save("xmp.jpg", xmp=xmp.encode())
    photo.save("xmp.tif", tiffinfo={700: xmp.encode()})
    photo.convert("P").save("palette.tif", exif=exif, compression="tiff_lzw")
    profile = f"\nexif\n{len(exif.tobytes())}\n{exif.tobytes().hex()}\n"
    for path, key, text in (
        ("xmp.png", "XML:com.adobe.xmp", xmp),
        ("hex.png", "Raw profile type exif", profile),
    ):
        chunks = PngImagePlugin.PngInfo()
        chunks.add_itxt(key, text)
        photo.save(path, pnginfo=chunks)
    photo.save("late.png", exif=exif)
    saved = Path("late.png").read_bytes()
    start, end = saved.index(b"eXIf") - 4, saved.index(b"IDAT") - 4
    Path("late.png").write_bytes(saved[:start] + saved[end:-12] + saved[start:end] + saved[-12:])
    Path("endless.png").write_bytes(saved[:-12])
    for path in ("xmp.jpg", "xmp.tif", "palette.tif", "xmp.png", "hex.png", "late.png", "endless.png"):
        assert ImageOps.exif_transpose(Image.open(path)).size == (23, 37), path
        matches_pillow(path)


def test_alpha_is_resized_and_unmultiplied_as_by_pillow():
    PHOTO.save("straight.png")
    Image.frombytes("RGBA", PHOTO.size, PHOTO.convert("RGBa").tobytes()).save("straight.tif")
    extra_samples = b"\x52\x01\x03\0\x01\0\0\0"
    saved = Path("straight.tif").read_bytes()
    assert extra_samples + b"\2" in saved
    Path("multiplied.tif").write_bytes(saved.replace(extra_samples + b"\2", extra_samples + b"\1"))
    matches_pillow("multiplied.tif")
    for path in ("straight.png", "multiplied.tif"):
        assert_array_equal(seen(echo("float[1,18,50,4]"), path)[0], Image.open(path).resize((50, 18)))


def test_an_image_on_a_pipe_is_refused():
    PHOTO.save("x.png")
    Path("x.ir").write_bytes(COLOUR)
    assert "pipe" in refusal(2, "irsim", "x.ir", "-i", "/dev/stdin", data=Path("x.png").read_bytes())


def test_sixteen_bits_and_two_channels():
    planes = integers(np.uint16, 0, 65536, 2, 20, 21)
    first, second = map(Image.fromarray, planes)
    for path in ("deep.png", "deep.tiff"):
        first.save(path)
        assert_allclose(seen(echo("float[1,1,20,21]"), path)[0, 0], planes[0] / 257, rtol=1e-6)
    first.save("pages.tif", save_all=True, append_images=[second], compression="tiff_lzw")
    assert_allclose(seen(echo("float[1,2,20,21]"), "pages.tif")[0], planes / 257, rtol=1e-6)
    assert "2 channels" in refused(COLOUR, "pages.tif")


def test_normalization_order_and_letterbox():
    PHOTO.save("x.png")
    pixels = np.float32(PHOTO)[..., :3]
    ir = echo("float[1,3,23,37]", "uint8[1,27,37,3]")
    flags = ("--bgr", "--letterbox", "--mean", "a=1,2,3", "--std", "4", "--std", "b=1")
    a, b = all_seen(ir, "-i", "a=x.png", "-i", "b=x.png", *flags)
    assert_array_equal(a[0], ((pixels[..., ::-1] - [1, 2, 3]) / 4).transpose(2, 0, 1))
    assert_array_equal(b[0], np.pad(pixels[..., ::-1], ((2, 2), (0, 0), (0, 0)), constant_values=114))
    assert "--mean" in refused(COLOUR, "x.png", "--mean", "1,2")
    assert "divided" in refused(COLOUR, "x.png", "--std", "0")


def test_pixels_that_a_quantized_input_would_clip_get_a_warning():
    PHOTO.save("x.png")

    def messages(calibration, *flags):
        ir = tool("irquant", "-c", "x.png", "--io", "int8", *calibration, data=COLOUR)
        return subprocess.run(
            ["irsim", "-i", "x.png", *flags], input=ir, capture_output=True, check=True
        ).stderr

    assert b"clipped" in messages(("--std", "255"), "--std", "1")
    assert b"clipped" not in messages(("--std", "255")) + messages(())


def test_pixels_that_an_integer_input_would_round_away_get_a_warning():
    PHOTO.save("x.png")
    for std, warns in (("255", True), ("1", False)):
        command = ["irsim", "-i", "x.png", "--std", std]
        done = subprocess.run(command, input=echo("uint8[1,18,50,3]"), capture_output=True, check=True)
        assert (b"rounded to whole numbers" in done.stderr) == warns


def test_an_input_that_takes_a_cameras_bytes_gets_them_from_images():
    PHOTO.save("x.png")
    for mean, std in (("127.5", "127.5"), ("114.5", "58"), ("0", "255")):
        flags = "--mean", mean, "--std", std, "--bgr"
        ir = tool("irquant", "-c", "x.png", "--io", "uint8", *flags, data=COLOUR)
        assert_array_equal(seen(ir, "x.png", *flags)[0, ..., ::-1], PHOTO.convert("RGB").resize((50, 18)))


def test_a_folder_skips_other_files_and_names_a_damaged_image():
    Path("set/cats").mkdir(parents=True)
    Path("set/labels.csv").write_text("1\n")
    for path in ("set/cats/a.png", "set/b.jpg"):
        PHOTO.convert("RGB").save(path)
    assert len(seen(COLOUR, "set")) == 2
    for path in (Path("set/cats/a.png"), Path("set/b.jpg")):
        path.write_bytes(path.read_bytes()[:-200])
        assert str(path) in refused(COLOUR, str(path))


def test_a_jpeg_with_damaged_pixels_is_refused():
    PHOTO.convert("RGB").save("whole.jpg", restart_marker_rows=1, subsampling=0)
    matches_pillow("whole.jpg")
    whole = Path("whole.jpg").read_bytes()
    scan = whole.index(b"\xff\xda") + 14
    Path("restart.jpg").write_bytes(whole[:scan] + whole[scan:].replace(b"\xff\xd0", b"\xff\xd4"))
    assert "instead of RST0" in refused(COLOUR, "restart.jpg")
    # No Huffman code is all ones.
    Path("code.jpg").write_bytes(whole[:scan] + b"\xff\x00" * 4 + whole[scan:])
    assert "bad Huffman code" in refused(COLOUR, "code.jpg")


def test_an_orientation_stored_as_a_long():
    for order, mark in ((">", b"MM"), ("<", b"II")):
        exif = b"Exif\0\0" + mark + struct.pack(order + "HIHHHIII", 42, 8, 1, 0x0112, 4, 1, 6, 0)
        PHOTO.convert("RGB").save("long.jpg", exif=exif)
        assert ImageOps.exif_transpose(Image.open("long.jpg")).size == (23, 37)
        matches_pillow("long.jpg")


def test_a_png_that_is_too_long_is_not_called_damaged():
    Image.new("1", (1_000_001, 1)).save("strip.png")
    assert "1000001 by 1 pixels" in refused(COLOUR, "strip.png")


def test_the_texts_of_a_png_take_bounded_memory():
    PHOTO.convert("RGB").save("plain.png")
    saved = Path("plain.png").read_bytes()
    body = b"zTXtnote\0\0" + zlib.compress(b"a" * 7_000_000)
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    Path("texts.png").write_bytes(saved[:-12] + chunk * 60 + saved[-12:])
    Path("claim.png").write_bytes(saved[:-12] + b"\x7f\xff\xff\xfftEXtnote\0")
    for path in ("texts.png", "claim.png"):
        assert_array_equal(seen(COLOUR, path), seen(COLOUR, "plain.png"))
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 350_000  # in KiB


run_tests(globals())
