"""Tables as people save them give the clean table's numbers, or a message that names the cause."""

import subprocess
from pathlib import Path

import numpy as np
from data_support import all_seen, echo, refused, seen
from numpy.testing import assert_array_equal
from onnx_support import refusal, run_tests

IR = echo("float[1,3]")
WANT = np.float32([[1.5, -2, 1250], [0.25, 5, 6]])
SAME = {
    "p,q,r\n1.5,-2,1250\n0.25,5,6\n": (),
    "1.5,-2,1.25e3\n.25,+5,6": (),
    "\ufeffp;q;r\r\n1,5;-2;1250\r\n0,25;5;6\r\n": (),
    "p\tq\tr\r1.5\t−2\t1250\r0.25\t5\t6\r": (),
    "# p q r\n 1.5  -2 1250\n0.25   5    6\n": (),
    '"p","q\nq","r"\n"1,5","-2","1250"\n"0,25"," 5 ","6"\n': (),
    "Readings, 2024\n\np,q,r,\n,,,\n1.5, -2, 1250,\n\n0.25,5,6,\n,,,\n": (),
    "sep=;\nReadings;;\np;q;r\n1.5;-2;1250\n0.25;5;6\n": (),
    ",p,q,r\n0,1.5,-2,1250\n1,0.25,5,6\n": (),
    ",0,1,2\n0,1.5,-2,1250\n1,0.25,5,6\n": (),
    '"p","q","r"\n"a",1.5,-2,1250\n"b",0.25,5,6\n': (),
    "0,1,2\n1.5,-2,1250\n0.25,5,6\n": ("--header", "yes"),
    "id,p,q,r,Kind\n7,1.5,-2,1250,red\n8,0.25,5,6,\n": ("--skip-column", "id,kind"),
    "1.5,-2,1250,red\n0.25,5,6,white\n": ("--skip-column=-1",),
    "p,q,r\nm,s,kg\n1.5,-2,1250\n0.25,5,6\n": (),
    "1.5,-2,1250,7\n0.25,5,6,8\n": ("--skip-column", "4"),
    "p,q,kind,r,\n1.5,-2,9,1250,7\n0.25,5,9,6,8\n": ("--skip-column", "kind,5"),
    "id,400,410,420\n7,1.5,-2,1250\n8,0.25,5,6\n": ("--skip-column", "1", "--header", "yes"),
    "1,5;-2;1.250\n0,25;5;6\n": ("--decimal", ","),
    "1,5;-2;1\u202f250,0\n0,25;5;6\n": (),
    "1.5;-2;1'250\n0.25;5;6\n": (),
    '1.5,-2,"1,250"\n0.25,5,6\n': ("--decimal", "."),
    '"p","q","r"\n"1",1.5,-2,1250\n"2",0.25,5,6\n': (),
    '"p","q","r"\n"17",1.5,-2,1250\n"4",0.25,5,6\n': ("--skip-column", "1"),
    "p,q,r\n1.5,-2,1250,red\n0.25,5,6,white\n": ("--skip-column", "4"),
    ",0,1,2,kind\n0,1.5,-2,1250,red\n1,0.25,5,6,white\n": ("--skip-column", "kind"),
    "p,P,q,r\n1.5,9,-2,1250\n0.25,9,5,6\n": ("--skip-column", "P"),
    "# p,q,r\n1.5,-2,1250\n0.25,5,6\n": ("--header", "yes"),
    "# p q kind r\n1.5 -2 9 1250\n# none\n0.25 5 9 6\n": ("--skip-column", "kind"),
    "My data,,,Page 1\np,q,r,kind\n1.5,-2,1250,9\n0.25,5,6,9\n": ("--skip-column", "kind"),
    "Date,2024,,\nRun,7,,\np,q,r,kind\n1.5,-2,1250,9\n0.25,5,6,9\n": ("--skip-column", "kind"),
    "Readings\nred,1.5,-2,1250\nwhite,0.25,5,6\n": ("--skip-column", "1"),
    '"p","q","r"\n""\n"1.5","-2","1250"\n"","",""\n"0.25","5","6"\n': (),
}
REFUSED = {
    "p,q,r\n1,2,3\n\n4,,6\n": ("line 4", "(q)", "empty"),
    "p,q,r\r\n1,2,3\r\n4,5\r\n": ("line 3", "(r)", "empty"),
    "p,q,r\n1,2,3\n#N/A,5,6\n": ("line 3", "(p)", "#N/A"),
    "p,q,r\n1,2,nan\n": ("line 2", "(r)", "nan"),
    "1,x,3\n4,5,6\n": ("line 1", "column 2", "--header"),
    "1,2,3\n4,5,6\n7,8,9,10\n": ("line 3", "4 cells"),
    "p,q,kind,r\n1,2,red,3\n": ("4 columns", "takes 3", "--skip-column kind"),
    "0,1,2\n4,5,6\n": ("--header",),
    "1,5;2;1.250\n": ("--decimal",),
    "1,250;2;3\n": ("--decimal",),
    "p,q,r\nNA,NA,NA\n4,5,6\n": ("line 2", "(p)", "NA"),
    "nan,nan,nan\n4,5,6\n": ("line 1", "nan"),
    "p,q,r,\n1,2,3,0\n": ("4 columns", "--skip-column 4"),
    "p\tq\tr\n1\t\t3\n": ("line 2", "(q)", "empty"),
    "p;q;r\n1;2 50;3\n": ("line 2", "(q)", "2 50"),
    "p,q,r\n": ("no number",),
    "p,q,r\n1,200,3,4\n1,500,6,7\n": ("4 columns",),
    "p;q;r\n1.234;2.500;12\n3.000;987;6\n": ("points", "--decimal"),
    "#DIV/0!,#DIV/0!,#NAME?\n1,2,3\n": ("line 1", "#DIV/0!"),
    "400,410,420\n.1,.2,.3\n": ("line 1", "--header"),
    "id,p,q,r\n0,7,2,3\n1,4,5,6\n": ("--skip-column id",),
}
# The model's width, the table, the columns to skip, and words of the message.
REFUSED_WITH = [
    (1, "Temperatur\n20,5\n21,25\n", None, "--decimal ,"),
    (1, "Temperatur\n1,5\n2,25\n", None, "--decimal ,"),
    (1, "0\n0.5\n0.75\n", None, "--header"),
    (1, 'p\n0.5\n""\n0.75\n', None, "line 3, column 1 (p) cause: the cell is empty"),
    (1, 'p\n""\n0.75\n', None, "line 2, column 1 (p) cause: the cell is empty"),
    (1, "p\ninf\n1\n", None, "line 2"),
    (2, "0,1\n0.5,0.25\n", None, "--header"),
    (2, "Readings\n0,1\n0.5,0.25\n", None, "--header"),
    (2, ",0,1,2\n0,.1,.2,.3\n", "2", "-1 for the first, -3 for the second"),
    (2, ",0,1,2\n0,.1,.2,.3\n", None, "--skip-column -1"),
    (2, "p,q,kind\n17,1,2,0\n4,3,4,1\n", "1,kind", "3 names for 4 columns"),
    (3, "0,1,2,kind\n1,2,3,red\n", "4", "--header"),
    (3, "7,5,9,kind\n1,2,3,red\n", "kind", "--header yes"),
    (3, "id,400,410,420\ns1,.1,.2,.3\n", "1", "--header"),
    (3, "p,p,q,r\n1,2,3,4\n", "p", '2 columns are named "p"'),
    (3, "red,7,,\nwhite,1,2,3\n", "1", "line 1, column 3"),
    (3, "kind,p,q,r\nred,7,,\nwhite,1,2,3\n", "kind", "line 2, column 3 (q)"),
    (3, "kind,p,q,r\nred,,,\nwhite,1,2,3\n", "kind", "line 2, column 2 (p)"),
    (3, "red,NA,NA,NA\nwhite,1,2,3\n", "1", "line 1, column 2"),
]


def test_the_same_numbers():
    for text, flags in SAME.items():
        for encoding in ("utf-8", "utf-16"):
            Path("t.CSV").write_bytes(text.encode(encoding))
            assert_array_equal(seen(IR, "t.CSV", *flags), WANT, err_msg=text)


def test_refusals():
    for text, words in REFUSED.items():
        Path("t.csv").write_bytes(text.encode())
        message = refused(IR, "t.csv")
        assert all(word in message for word in ("t.csv", *words)), (text, message)


def test_no_row_or_column_is_lost_or_gained():
    models = {width: echo(f"float[1,{width}]") for width in (1, 2, 3)}
    for width, text, skipped, words in REFUSED_WITH:
        Path("t.csv").write_text(text)
        message = refused(models[width], "t.csv", *(("--skip-column", skipped) if skipped else ()))
        assert words in message, (text, message)
    Path("t.csv").write_text("Temperatur\n20,5\n21,25\n")
    assert seen(models[1], "t.csv", "--decimal", ",").tolist() == [[20.5], [21.25]]
    Path("t.csv").write_text("0\n1\n2\n")
    assert seen(models[1], "t.csv").tolist() == [[0], [1], [2]]


def test_a_series_with_its_index_is_not_read_as_decimal_commas():
    for name in ("0", "level"):
        Path("t.csv").write_text(f",{name}\n7,5\n1,30\n")
        assert seen(echo("float[1,1]"), "t.csv").tolist() == [[5], [30]]


def test_a_number_that_the_input_cannot_hold_is_refused():
    for kind, cell in (("int64", 2**53 + 1), ("float16", 70000), ("float", -1e39)):
        Path("t.csv").write_text(f"{cell}\n")
        assert "it holds" in refused(echo(f"{kind}[1,1]"), "t.csv")


def test_numbers_as_column_names_are_not_read_as_a_sample():
    Path("t.csv").write_text("id,400,410,420\n7,1.5,-2,1250\n8,0.25,5,6\n")
    assert "--header" in refused(IR, "t.csv", "--skip-column", "1")


def test_an_open_quote_in_a_skipped_column_does_not_swallow_rows():
    Path("t.csv").write_text('1,2,3,red\n4,5,6,"big" dog\n7,8,9,white\n')
    message = refused(IR, "t.csv", "--skip-column", "4")
    assert "line 2" in message and "quote" in message


def test_a_row_of_totals_gets_a_warning():
    for last, warned in (("5,7,9", True), ("5,7,8", False)):
        Path("t.csv").write_text(f"1,2,3\n4,5,6\n{last}\n")
        done = subprocess.run(["irsim", "-i", "t.csv"], input=IR, capture_output=True, check=True)
        assert (b"line 3" in done.stderr) == warned


def test_labels_get_no_advice_about_the_flags_for_samples():
    Path("labels.csv").write_text("1,cat\n")
    message = refused(IR, "random", "--labels", "labels.csv")
    assert "cat" in message and "--skip-column" not in message


def test_a_file_of_another_kind_is_named():
    for path, needed in (("t.csv", "a table"), ("t.png", "an image"), ("t.yaml", "a target")):
        Path(path).write_text("version https://git-lfs.github.com/spec/v1\nsize 12\n")
        flag = ("ircrop", "-t") if path == "t.yaml" else ("irsim", "-i")
        message = refusal(2, *flag, path, data=echo("float[1,1,2,2]"))
        assert "git lfs pull" in message and needed in message


def test_a_single_column_and_an_input_for_each():
    Path("t.csv").write_text("Title\nlevel\n1.5\n2\n")
    assert seen(echo("float[1,1]"), "t.csv").tolist() == [[1.5], [2]]
    Path("t.csv").write_text("b,kind,a\n1,red,2.5\n3,white,4\n")
    a, b = all_seen(echo("float[1,1]", "int64[1,1]"), "-i", "t.csv")
    assert (a.tolist(), b.tolist()) == ([[2.5], [4]], [[1], [3]])


run_tests(globals())
