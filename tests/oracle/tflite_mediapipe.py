"""MediaPipe's custom operators, against plain loops that follow their definitions."""

import struct
from pathlib import Path

import numpy as np
from flatbuffers import flexbuffers
from generated_c import expect_same, run_as_c, shell, simulate
from tflite_builder import Builder

SAME, VALID = 1, 2
b, samples, want = Builder(), {}, {}


def given(value):
    index = b.input(*value.shape)
    samples[b.graph.tensors[index].name] = np.float32(value)[None]
    return index


def custom(name, inputs, results, options=b"", version=1):
    outputs = [b.tensor(result.shape) for result in results]
    b.apply(name, inputs, outputs).customOptions = list(options)
    b.model.operatorCodes[-1].version = version
    b.graph.outputs += outputs
    for index, result in zip(outputs, results, strict=True):
        want[b.graph.tensors[index].name] = np.float32(result)[None]


def settings(**values):
    builder = flexbuffers.Builder()
    with builder.Map():
        for key, value in values.items():
            builder.Key(key)
            (builder.TypedVectorFromElements if isinstance(value, list) else builder.Add)(value)
    return builder.Finish()


def transposed_convolution(padding, size):
    x, weights, bias = b.random.randn(1, 5, 4, 2), b.random.randn(3, 3, 4, 2), b.random.randn(3)
    full = np.zeros((1, 11, 13, 3))
    for row, column in np.ndindex(5, 4):
        full[0, 2 * row : 2 * row + 3, 3 * column : 3 * column + 4] += np.moveaxis(
            weights @ x[0, row, column], 0, 2
        )
    top, left = (11 - size[0]) // 2, (13 - size[1]) // 2
    result = full[:, top : top + size[0], left : left + size[1]] + bias
    inputs = [given(x), b.constant(np.float32(weights)), b.constant(np.float32(bias))]
    custom("Convolution2DTransposeBias", inputs, [result], struct.pack("<3i", padding, 3, 2))


def pools():
    x = b.random.randint(-3, 3, (1, 5, 8, 2))  # with ties
    framed = np.pad(np.float32(x), ((0, 0), (0, 1), (0, 1), (0, 0)), constant_values=-np.inf)
    windows = framed.reshape(1, 3, 2, 3, 3, 2).transpose(0, 1, 3, 5, 2, 4).reshape(1, 3, 3, 2, 6)
    largest, positions = windows.max(-1), windows.argmax(-1)
    options = struct.pack("<10i", SAME, 3, 2, 3, 2, 0, 0, 0, 0, 0)
    custom("MaxPoolingWithArgmax2D", [given(x)], [largest, positions + 0.1], options)
    spread = np.zeros((1, 6, 9, 2))
    for (_, row, column, channel), at in np.ndenumerate(positions):
        spread[0, 2 * row + at // 3, 3 * column + at % 3, channel] = largest[0, row, column, channel]
    custom("MaxUnpooling2D", [given(largest), given(positions + 0.1)], [spread], options)


def between_pixels(image, x, y):
    rows, columns = (
        np.maximum(1 - np.abs(np.arange(n) - at), 0) for n, at in zip(image.shape[:2], (y, x), strict=True)
    )
    return np.einsum("h,w,hwc->c", rows, columns, image)


def resampler():
    image, points = b.random.randn(1, 4, 6, 3), b.random.uniform(-2, 7, (1, 4, 6, 2))
    result = np.reshape([between_pixels(image[0], *point) for point in points.reshape(-1, 2)], image.shape)
    custom("Resampler", [given(image), given(points)], [result])


def affine(x_scale=1.0, y_scale=1.0, angle=0.0, x=0.0, y=0.0):
    matrix = np.eye(4)
    matrix[:2, :2] = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [
        x_scale,
        y_scale,
    ]
    matrix[:2, 3] = x, y
    return matrix


def crop(name, version):
    image, matrix, result = (
        b.random.randn(1, 6, 7, 2),
        affine(1.3, 1.6, 0.4, 1.1, -0.7),
        np.zeros((1, 4, 5, 2)),
    )
    used = affine(x=-0.5, y=-0.5) @ matrix @ affine(x=0.5, y=0.5) if version == 2 else matrix
    for row, column in np.ndindex(4, 5):
        x, y = (used @ [column, row, 0, 1])[:2]
        result[0, row, column] = between_pixels(image[0], x, y) * (0 <= x <= 6 and 0 <= y <= 5)
    custom(name, [given(image), given(matrix[None])], [result], version=version)


def moved_landmarks(version, shape, size, scale=1.0):
    points, matrix = b.random.randn(*shape), affine(1.3, 1.6, 0.4, 1.1, -0.7)
    result = points.reshape(-1, size).copy()
    result[:, :2] = result[:, :2] @ matrix[:2, :2].T + scale * matrix[:2, 3]
    options = settings(dimensions=size, scale=scale) if version == 1 else b""
    custom(
        "TransformLandmarks", [given(points), given(matrix[None])], [result.reshape(shape)], options, version
    )


def landmarks_to_matrix(version, ends):
    points, subset = np.random.RandomState(0).uniform(0, 20, (300, 3)), [0, 3, 299, 7, 8]
    across, down = points[ends[1], :2] - points[ends[0], :2]
    angle = np.arctan(down / across) if version == 1 else np.arctan2(down, across) - 0.3
    upright = points[subset, :2] @ affine(angle=-angle)[:2, :2].T
    low, high = upright.min(0), upright.max(0)
    centre, size = affine(angle=angle)[:2, :2] @ (low + high) / 2, high - low
    options = {"left_rotation_idx": ends[0], "right_rotation_idx": ends[1]}
    if version == 1:
        options |= {"subset": subset, "input_hw": [9, 13], "output_hw": [5, 6], "dimensions": 3}
        options |= {"landmarks_range": 20, "bbox_size_multiplier": 1.5}
        box = affine(*size * 1.5 / 20, angle, *centre / 10 - 1)
        matrix, shape = affine(6, 4, 0, 6, 4) @ box @ affine(2 / 5, 2 / 4, 0, -1, -1), (1, 1, 1, 900)
    else:
        options |= {"subset_idxs": subset, "output_height": 5, "output_width": 6}
        options |= {"scale_x": 1.5, "scale_y": 1.25, "target_rotation_radians": 0.3}
        box = affine(*size * [1.5 / 6, 1.25 / 5], angle, *centre)
        matrix, shape = box @ affine(x=-3, y=-2.5), (1, 300, 3)
    custom(
        "Landmarks2TransformMatrix",
        [given(points.reshape(shape))],
        [matrix[None]],
        settings(**options),
        version,
    )


for padding, size in ((VALID, (11, 13)), (SAME, (10, 12)), (SAME, (9, 10))):
    transposed_convolution(padding, size)
pools()
resampler()
crop("TransformTensor", 1)
crop("TransformTensorBilinear", 2)
moved_landmarks(1, (1, 1, 2, 6), 2, 0.5)
moved_landmarks(2, (1, 5, 3), 3)
for version in (1, 2):
    landmarks_to_matrix(version, (1, 2))
    landmarks_to_matrix(version, (2, 1))
Path("m.tflite").write_bytes(b.serialize())
shell("tflite2ir m.tflite > m.ir")
expect_same(want, simulate("m.ir", samples))
expect_same(want, run_as_c("m.ir", samples, want))
