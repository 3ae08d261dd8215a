# ruff: noqa: B905  (boards ship with Python 3.9, whose zip has no strict)
"""How well a tensor keeps to the one that was wanted, judged by its weakest part.

It is the measure of irsim --compare, which irsim(1) describes. Arrays have the samples on a leading axis.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

EXACT_DB = 150.0
FLOAT_ERROR = 5e-7  # float32 strays by this share of a value, or by this much in a probability
LEAST_VARIATION = 1e-5  # a channel that varies by less than this share of its mean is constant
NEGLIGIBLE = 1e-5  # values this far below 1, and below their siblings, are zeros
ABSENT = 1 / 16  # a class whose probability stays below this share of the highest is absent
SMOOTH = 0.25  # neighbours in a picture differ by less than this share of their variation
FARTHEST_MATCH = 0.1  # entries match when no column differs by more than this share of its largest value
FARTHEST_MOVE = 512
FEWEST_VALUES, FEWEST_IN_A_SAMPLE, FEWEST_FEATURES, SHORTEST_SMOOTH_AXIS = 3, 16, 32, 8
BORROWED_VALUES, BORROWED_SAMPLES, BORROWED_EVENTS, FEWEST_CLASSES = 32, 2, 8, 8
LUCK_OF_A_SAMPLE = 9  # in one, a channel may vary a tenth as much as its like
MOST_CHANNELS, MOST_LABELS_IN_A_BYTE = 1 << 16, 32


class Weakest(NamedTuple):
    db: float
    part: str = "the whole"


def decibels(signal: Any, error: Any) -> np.ndarray:
    db = np.nan_to_num(10 * np.log10(np.divide(signal, error)), nan=-EXACT_DB)
    return np.where(error == 0, EXACT_DB, np.clip(db, -EXACT_DB, EXACT_DB))


class Channels:
    """Sums over each row. What is not finite has been made NaN on both sides."""

    def __init__(self, want: np.ndarray, got: np.ndarray) -> None:
        self.count, self.nonzero = np.isfinite(want).sum(1), (np.abs(want) > 0).sum(1)
        self.mean = np.nansum(want, 1) / np.maximum(self.count, 1)
        self.squares, self.error = np.nansum(want**2, 1), np.nansum((want - got) ** 2, 1)
        self.variation = np.nansum((want - self.mean[:, None]) ** 2, 1)
        self.low, self.high = (
            np.fmin.reduce(want, 1, initial=np.inf),
            np.fmax.reduce(want, 1, initial=-np.inf),
        )
        self.peak = np.where(self.count > 0, np.maximum(-self.low, self.high), 0)
        self.is_probability = (self.low >= 0) & (self.high <= 1.001)
        self.is_rectified = (self.low == 0) & (self.nonzero <= 0.95 * self.count)
        self.steps = np.nansum(np.diff(want, axis=0) ** 2)


def channel_figures(c: Channels, highest: float, samples: int, slack: float) -> np.ndarray:
    """Each channel against its own variation, pooled with its siblings where the samples show too little."""
    figures = np.full(len(c.count), EXACT_DB)
    varies = (c.count >= FEWEST_VALUES) & (c.peak >= NEGLIGIBLE * min(highest, 1))
    live = np.flatnonzero(varies & (c.variation > LEAST_VARIATION**2 * c.squares))
    if not live.size:
        return figures
    live = live[np.argsort(c.variation[live], kind="stable")]
    rounding = np.maximum(FLOAT_ERROR**2 * c.count * c.is_probability, slack**2 * c.squares)
    own = np.stack([c.variation, np.maximum(c.error - rounding, 0)])

    # Siblings of a like scale: those above it by no more than luck explains.
    values, first = c.count[live[-1]], np.arange(live.size)
    luck = max((100 * live.size) ** (2 / (values - 1)), (1 + LUCK_OF_A_SAMPLE / samples) ** 2)
    borrowed = max(BORROWED_VALUES / values, BORROWED_SAMPLES / samples)
    end = np.searchsorted(c.variation[live], luck * c.variation[live], side="right")
    below = np.pad(own[:, live].cumsum(1), ((0, 0), (1, 0)))
    siblings = (below[:, end] - below[:, first]) / (end - first)
    figures[live] = decibels(*(own[:, live] + borrowed * siblings))

    def pool(which: np.ndarray, signal: float, error: float, weight: float) -> None:
        pooled = decibels(own[0] + weight * signal, own[1] + weight * error)
        figures[which] = np.maximum(figures, pooled)[which]

    classes, rectified = c.is_probability, c.is_rectified
    if classes.any():
        (signal, error), peak = own[:, classes].sum(1), c.peak[classes].max()
        near = np.maximum(4 * np.sqrt(c.variation / c.count), ABSENT**2)
        adds_up = classes.sum() > 1 and abs(c.mean[classes].sum() - 1) < ABSENT**2
        rare = classes & (
            adds_up | (classes.sum() >= FEWEST_CLASSES) | (np.minimum(c.mean, 1 - c.mean) <= near)
        )
        pool(rare, signal, error, np.fmin(BORROWED_EVENTS * peak**2 / signal, 1))
        absent = rare & ((c.high < ABSENT * peak) | (c.low > 1 - ABSENT))
        pool(absent, c.squares[classes].sum(), error, 1 / classes.sum())
    if rectified.any():
        signal, error = own[:, rectified].sum(1)
        pool(rectified & (4 * c.nonzero <= c.nonzero[rectified].max()), signal, error, 1 / rectified.sum())
    if live.size >= FEWEST_FEATURES:
        signal, error = own[:, live[live.size // 4]]
        pool(~classes & (c.squares < signal), signal, error, 1)
    if len(figures) >= SHORTEST_SMOOTH_AXIS and c.steps < SMOOTH * c.variation.sum():  # the rows of a picture
        figures[~(classes & (ABSENT * c.peak.max() > 1))] = EXACT_DB
    return figures


def as_one(want: np.ndarray, got: np.ndarray) -> Channels:
    return Channels(want.reshape(1, -1), got.reshape(1, -1))


def of_reals(want: np.ndarray, got: np.ndarray, samples: int, axes: dict[int, str], slack: float) -> Weakest:
    """`axes` are those to divide, each with the words for one of its channels."""
    whole = as_one(want, got)
    found = [Weakest(float(decibels(whole.squares[0], whole.error[0])))]
    if samples >= FEWEST_VALUES or whole.count[0] >= FEWEST_IN_A_SAMPLE:
        found.append(
            Weakest(channel_figures(whole, whole.peak[0], samples, slack)[0], "its variation about its mean")
        )
    for axis, words in axes.items():
        if 2 <= want.shape[axis] <= MOST_CHANNELS:
            rows = [np.moveaxis(side, axis, 0).reshape(want.shape[axis], -1) for side in (want, got)]
            figures = channel_figures(Channels(*rows), whole.peak[0], samples, slack)
            found.append(Weakest(figures.min(), words.format(figures.argmin())))
    return min(found, key=lambda weakest: weakest.db)


def of_labels(want: np.ndarray, got: np.ndarray) -> Weakest:
    """The commonest label is the offset: a mask that turns all background is not nearly right."""
    wrong = np.count_nonzero(want != got)
    commonest = np.bincount((np.abs(want.ravel()) % 256).astype(int), minlength=1).max()
    telling = min(max(2 * (want.size - commonest), BORROWED_VALUES, want.size / 100), want.size)
    words = f"its values, of which {1 - wrong / max(want.size, 1):.1%} agree"
    return Weakest(float(decibels(float(telling) ** 2, float(wrong) ** 2)), words)


def matched(
    want: np.ndarray, got: np.ndarray, axis: int, exactly: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """The entries that the lists have in common, and the share that is lost. Early entries weigh more."""
    lists = []
    for side in (want, got):
        batches = side.reshape(-1, *side.shape[2:]) if axis > 0 else side
        moved = np.moveaxis(batches, max(axis, 1), 1)
        lists.append(moved.reshape(*moved.shape[:2], -1))
    pairs, weight, lost = [], 0.0, 0.0
    for wanted, given in zip(*lists):
        reach = 0 if exactly else FARTHEST_MATCH * np.where(np.isfinite(wanted), np.abs(wanted), 0).max(0)
        free = np.ones(len(given), bool)
        for row, entry in enumerate(wanted):
            near = np.arange(max(row - FARTHEST_MOVE, 0), min(row + FARTHEST_MOVE + 1, len(given)))
            is_same = (given[near] == entry) | (np.isnan(given[near]) & np.isnan(entry))
            apart = np.where(is_same, 0, np.abs(given[near] - entry) / reach)
            distances = np.where(free[near] & (apart <= 1).all(1), (apart**2).sum(1), np.inf)
            weight += 1 / (row + 1)
            if np.isinf(distances.min()):
                lost += 1 / (row + 1)
                continue
            free[near[distances.argmin()]] = False
            pairs.append((entry, given[near[distances.argmin()]]))
    rows = np.reshape(pairs, (len(pairs), 2, lists[0].shape[2]))
    return rows[:, 0], rows[:, 1], lost / weight


def absent_db(whole: Channels, sibling: Channels) -> float:
    """What a whole output that is absent, or as good as zero, has against another output."""
    are_classes = whole.is_probability[0] and sibling.is_probability[0]
    if whole.peak[0] >= (ABSENT if are_classes else NEGLIGIBLE) * min(sibling.peak[0], 1):
        return -EXACT_DB
    return float(decibels(min(sibling.squares[0] / sibling.count[0], 1) * whole.count[0], whole.error[0]))


def finite_part(array: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(array), array, np.nan).astype(np.float64)


def has_stray(want: np.ndarray, got: np.ndarray) -> bool:
    is_same = (want == got) | (np.isnan(want) & np.isnan(got))
    return bool((~is_same & ~(np.isfinite(want) & np.isfinite(got))).any())


@np.errstate(all="ignore")
def whole_db(want: np.ndarray, got: np.ndarray) -> float:
    whole = as_one(finite_part(want), finite_part(got))
    return -EXACT_DB if has_stray(want, got) else float(decibels(whole.squares[0], whole.error[0]))


@np.errstate(all="ignore")
def weakest_part(
    want: np.ndarray,
    got: np.ndarray,
    list_axis: int | None = None,
    siblings: Sequence[np.ndarray] = (),
    slack: float = FLOAT_ERROR,
) -> Weakest:
    """`siblings` are the model's other float outputs. A channel may stray by `slack` of its values."""
    if want.size == 0:
        return Weakest(EXACT_DB)
    are_labels, are_bytes, samples, lost = want.dtype.kind != "f", want.dtype.itemsize == 1, len(want), 0.0
    want, got = want.astype(np.float64), got.astype(np.float64)
    axes = {axis + 1: f"index {{}} of axis {axis}" for axis in range(want.ndim - 1)}
    if list_axis is not None:
        want, got, lost = matched(want, got, list_axis, are_labels)
        axes = {1: "column {} of its entries"}
    if has_stray(want, got):
        return Weakest(-EXACT_DB)
    want, got = finite_part(want), finite_part(got)
    if are_labels:
        found = [of_labels(want, got)]
        if are_bytes and want.size and np.ptp(want) > MOST_LABELS_IN_A_BYTE:  # they may be a picture
            found.append(of_reals(want, got, samples, {}, slack))
    else:
        others = [as_one(finite_part(other), finite_part(other)) for other in siblings]
        found = [of_reals(want, got, samples, axes, slack)]
        found += [Weakest(absent_db(as_one(want, got), other)) for other in others]
    kindest = max(found, key=lambda weakest: weakest.db)
    entries = Weakest(float(decibels(1.0, lost**2)), f"its entries, of which {1 - lost:.1%} agree")
    return entries if entries.db < kindest.db else kindest
