"""Each measure against its reference, with labels in each form that users have."""

import json
import shutil
from pathlib import Path

import numpy as np
from onnx_support import imported, model, refusal, run_tests, tool
from PIL import Image
from task_support import (
    HEIGHT,
    SIZES,
    WIDTH,
    assert_figures,
    coco_figures,
    in_picture,
    instances,
    letterbox,
    measured,
    report,
    scripted,
    write_pictures,
)

RANDOM = np.random.default_rng(1)
write_pictures()


def refused(ir, *flags, samples="images"):
    return refusal(2, "irsim", "-i", samples, *flags, data=ir)


def crowded_boxes():
    """130 finished boxes a picture, most of one class, in clusters, and with scores that tie."""
    centres = RANDOM.uniform(20, 44, (3, 5, 2))[:, RANDOM.integers(0, 5, 130)] + RANDOM.normal(
        0, 1, (3, 130, 2)
    )
    half = RANDOM.uniform(6, 9, (3, 130, 2))
    scores = -np.sort(-RANDOM.integers(1, 60, (3, 130, 1)) / 64, 1)
    rows = np.float32(
        np.concatenate([centres - half, centres + half, scores, RANDOM.random((3, 130, 1)) < 0.1], 2)
    )
    rows[1, :, [0, 2]] += 16
    found = [np.hstack([in_picture(r[:, :4], size), r[:, 4:]]) for r, size in zip(rows, SIZES, strict=True)]
    truths = [boxes[3::9] + [0.3, 0.2, 0, 0, 0, 0] for boxes in found]
    return scripted([rows]), found, [boxes[(boxes[:, 2:4] > boxes[:, :2]).all(1)] for boxes in truths]


DETECTOR, FOUND, TRUTHS = crowded_boxes()
BOXES = ["--task=boxes", "--letterbox", "--labels"]


def test_ap_has_crowds_ties_and_a_hundred_of_a_class():
    for crowds in ((), (0, 5, 17, 30)):
        Path("coco.json").write_text(json.dumps(instances(TRUTHS, 3, crowds)))
        assert_figures(measured(DETECTOR, *BOXES, "coco.json"), coco_figures("coco.json", FOUND))


def test_yolo_files_give_what_coco_does():
    Path("coco.json").write_text(json.dumps(instances([TRUTHS[0], [], TRUTHS[2]], 2)))
    Path("texts/val").mkdir(parents=True)
    boxes, outlines = TRUTHS[0][:, :4] / np.tile(SIZES[0], 2), TRUTHS[2][:, :4] / np.tile(SIZES[2], 2)
    rows = np.column_stack([TRUTHS[0][:, 5], (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
    np.savetxt("texts/val/p0.txt", rows, newline=" \r\n")
    np.savetxt(
        "texts/val/p2.txt",
        np.column_stack([TRUTHS[2][:, 5], outlines[:, [0, 1, 2, 1, 2, 3]]]),
        delimiter="\t",
    )
    assert_figures(measured(DETECTOR, *BOXES, "texts"), coco_figures("coco.json", FOUND))
    for line, cause in {
        "0 40 30 10 10": "no share",
        "0 .5 .5 .1": "4 numbers",
        "cat .5 .5 .1 .1": "cat",
    }.items():
        Path("texts/val/p1.txt").write_text(f"\n{line}\n")
        message = refused(DETECTOR, *BOXES, "texts")
        assert "p1.txt, line 2" in message and cause in message


def test_categories_go_by_name_or_are_refused():
    coco = instances(TRUTHS, 2)
    Path("coco.json").write_text(json.dumps(coco))
    want = coco_figures("coco.json", FOUND)
    for entry in coco["categories"] + coco["annotations"]:
        key = "category_id" if "bbox" in entry else "id"
        entry[key] = 10 - entry[key]
    Path("coco.json").write_text(json.dumps(coco))
    for name, text in {
        "names.txt": "\ufeffthing 0\r\nthing 1\r\n",
        "coral.txt": "0  thing 0\n1  thing 1\n",
        "data.yaml": "nc: 2\nnames:\n  1: thing 1\n  0: thing 0\n",
    }.items():
        Path(name).write_text(text)
        assert_figures(measured(DETECTOR, *BOXES, "coco.json", "--classes", name), want)
    for change, cause in (
        ({"images": coco["images"][:2]}, "such as images/p2.png"),
        ({"images": [{**image, "width": 500} for image in coco["images"]]}, "120 by 50"),
        ({"categories": coco["categories"][:1]}, "category_id"),
        ({"categories": coco["categories"][:1], "annotations": []}, "finds a class 1"),
    ):
        Path("coco.json").write_text(json.dumps(coco | change))
        assert cause in refused(DETECTOR, *BOXES, "coco.json")
    assert "--task boxes" in refused(DETECTOR, "--labels", "coco.json")


def mean_iou(truths, maps):
    """Each map is blown up to the input, cut out of its letterbox, and resized to its mask."""
    found = []
    for truth, small, size in zip(truths, maps, SIZES, strict=True):
        start, scale = letterbox(size)
        whole = Image.fromarray(np.uint8(small)).resize((WIDTH, HEIGHT), Image.Resampling.NEAREST)
        box = (*start, *np.rint(start + scale * size))
        found.append(np.ravel(whole.crop(box).resize(truth.shape[::-1], Image.Resampling.NEAREST)))
    want, got = np.concatenate([truth.ravel() for truth in truths]), np.concatenate(found)
    want, got = want[want != 255], got[want != 255]
    shares = [np.sum((want == k) & (got == k)) / np.sum((want == k) | (got == k)) for k in np.unique(want)]
    return np.mean(shares), np.mean(want == got)


def write_masks(masks, name="p{}.png", palette=False):
    shutil.rmtree("masks", ignore_errors=True)
    Path("masks").mkdir()
    for k, mask in enumerate(masks):
        image = Image.fromarray(np.uint8(mask))
        if palette:
            image.putpalette(RANDOM.integers(0, 256, 768, np.uint8).tobytes())
        image.save(f"masks/{name.format(k)}")


def test_masks_go_through_the_letterbox():
    scores = RANDOM.normal(0, 1, (3, 4, HEIGHT // 4, WIDTH // 4))
    # At these sizes no pixel's centre lies on a border, where Pillow's floats would decide.
    truths = [RANDOM.choice([0, 1, 3, 255], shape) for shape in ((40, 96), (128, 74), (32, 48))]
    want, flags = mean_iou(truths, scores.argmax(1)), ["--task=segment", "--letterbox", "--labels=masks"]
    write_masks(truths, palette=True)
    for outputs in (scores, scores.transpose(0, 2, 3, 1), scores.argmax(1), np.float32(scores.argmax(1))):
        assert_figures(measured(scripted([outputs]), *flags), want)
    write_masks([np.where(truth == 255, 9, truth) for truth in truths], "p{}_mask.png")
    assert "--ignore-label 9" in refused(scripted([scores]), *flags)
    assert_figures(measured(scripted([scores]), *flags, "--ignore-label=9"), want)
    write_masks([255 * (truth == 1) for truth in truths])
    want = mean_iou([np.uint8(truth == 1) for truth in truths], scores[:, 0] > 0)
    assert_figures(measured(scripted([scores[:, :1]]), *flags), want)
    write_masks([np.dstack([truth, 0 * truth, truth]) for truth in truths])
    assert "in colours" in refused(scripted([scores]), *flags)


CLASSIFIER = scripted([np.float32([[0, 0, 1], [0, 1, 0], [1, 0, 0]])])


def test_a_folder_for_each_class():
    for folder, k in (("sorted/cat", 2), ("sorted/Zebra", 1), ("sorted/dog/young", 0)):
        Path(folder).mkdir(parents=True)
        shutil.copy(f"images/p{k}.png", f"{folder}/same.png")
    judged = report(tool("irsim", "-isorted", "--labels=sorted", "--task=classify", data=CLASSIFIER))
    assert judged["task"]["classes"] == ["Zebra", "cat", "dog"] and np.isclose(
        judged["accuracy"]["top1"], 1 / 3
    )
    Path("names.txt").write_text("cat\nZebra\ndog\n")
    assert measured(CLASSIFIER, "--labels=sorted", "--classes=names.txt", samples="sorted")["quantized"] == 1
    shutil.rmtree("sorted/dog")
    assert "2 folders" in refused(CLASSIFIER, "--labels=sorted", samples="sorted")

    for k in range(11):
        Path(f"numbered/{k}").mkdir(parents=True)
    shutil.copy("images/p0.png", "numbered/10")
    eleven = scripted([np.eye(11)[[10, 0, 0]]])
    assert "`seq 0 10`" in refused(eleven, "--labels=numbered", samples="numbered")
    Path("names.txt").write_bytes(tool("seq", "0", "10"))
    assert measured(eleven, "--labels=numbered", "--classes=names.txt", samples="numbered")["quantized"] == 1


def test_tables_of_classes():
    Path("names.txt").write_text("cat\ndog\nsea lion\n")
    for text in (
        "2\n1\n1\n",
        "label\n(class)\n2\n1\n1\n",
        "0,0,1\n0,1,0\n0,1,0\n",
        "Title\n\nx,y,Label,\n0.5,1,2,\n0.1,0,dog,\n7,0,1,\n",
        "label\nsea lion\ndog\ndog\n",
        "val/p2.png 1\nval/p0.png 2\nval/p1.png 1\nval/p9.png 0\n",
        'Export\n\n;id;label;width\n0;p1;dog;3\n1;p0;"sea lion";4\n2;p2;dog;5\n',
    ):
        Path("labels.csv").write_text(text)
        assert np.isclose(
            measured(CLASSIFIER, "--labels=labels.csv", "--classes=names.txt")["quantized"], 2 / 3
        )
    for text, cause in {
        "p0.png,2\np1.png,1\n": "such as images/p2.png",
        "p0.png,2\np1.png,1\np2.png,3\n": "line 3",
        "p0.png,2,0\np1.png,1,0\np2.png,1,0\n": "which of its 3 columns",
        "p0.png,2\np1.png,1\np2.png,1\np2.png,0\n": "more than once",
        "cat\ndog\ndog\n": "--classes",
        "file,label\na.png,2\nb.png,1\nc.png,1\n": "not the samples'",
    }.items():
        Path("labels.csv").write_text(text)
        assert cause in refused(CLASSIFIER, "--labels=labels.csv")


def test_labels_from_a_pipe():
    ir = tool("bash", "-c", "irsim -iimages --labels <(echo 2; echo 1; echo 1)", data=CLASSIFIER)
    assert np.isclose(report(ir)["accuracy"]["top1"], 2 / 3)


def test_cosine_and_r_squared_over_a_batch():
    ir = imported(model(17, "(float[4,3] x) => (float[4,3] y) {y = Neg(x)}"))
    rows = RANDOM.normal(0, 1, (8, 3)).astype("f") * np.float32([1, 100, 0.01])
    truth = -rows * RANDOM.uniform(0.7, 1.3, rows.shape) + 0.001
    np.save("rows.npy", rows)
    np.savetxt("truth.csv", truth, delimiter=",", header="a,b,c", comments="")
    cosines = -(rows * truth).sum(1) / np.linalg.norm(rows, axis=1) / np.linalg.norm(truth, axis=1)
    task = measured(ir, "--task=embed", "--labels=truth.csv", samples="rows.npy")
    assert_figures(task, (cosines.mean(), cosines.min()))
    errors = (rows + truth) ** 2
    task = measured(ir, "--task=regress", "--labels=truth.csv", samples="rows.npy")
    assert_figures(task, (np.mean(1 - errors.mean(0) / truth.var(0)), errors.mean() ** 0.5))
    assert task["samples"] == 8 and task["truth"] == "labels"
    np.savetxt("moved.csv", np.c_[truth[:, ::-1], rows], delimiter=",", header="c,b,a,x,y,z", comments="")
    np.save("truth.npy", truth)
    Path("outputs.txt").write_text("a\nb\nc\n")
    named = "--task=regress", "--classes=outputs.txt"
    for labels in ("moved.csv", "truth.npy"):
        task = measured(ir, *named, f"--labels={labels}", samples="rows.npy")
        assert_figures(task, (np.mean(1 - errors.mean(0) / truth.var(0)), errors.mean() ** 0.5))
    np.save("column.npy", truth[:, 0])
    np.savetxt("long.csv", np.tile(truth, (3, 1)), delimiter=",", header="a,b,c", comments="")
    for labels, cause in (("column.npy", "its shape is 8,"), ("long.csv", "it has 24 rows")):
        assert cause in refusal(2, "irsim", "-irows.npy", *named, f"--labels={labels}", data=ir)
    for names, cause in (("a\nb\nd\n", 'none is "d"'), ("a\nb\n", "2 columns are asked for")):
        Path("outputs.txt").write_text(names)
        assert cause in refusal(2, "irsim", "-irows.npy", *named, "--labels=moved.csv", data=ir)
    Path("table.csv").write_text("x;target\n1;-1,5\n3;-2,5\n")
    single = imported(model(17, "(float[1,1] x) => (float[1,1] y) {y = Neg(x)}"))
    flags = "--task=regress", "--labels=table.csv", "--skip-column=target"
    assert_figures(measured(single, *flags, samples="table.csv"), (0, 0.5))


run_tests(globals())
