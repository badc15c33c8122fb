"""Draws inputs and chains of stages at random. Each stage's own file says how it is drawn."""

import itertools
from contextlib import suppress

import numpy as np
from graphs import Graph
from model import Unfit, all_stages


class Dice:
    """The source of chance that a stage's `draw` is given."""

    def __init__(self, seed, folder, in_slabs=False):
        self.random = np.random.default_rng(seed)
        self.in_slabs = in_slabs  # True if the device cannot hold a whole frame.
        stem = "-".join(map(str, seed))
        self.paths = (folder / f"{stem}-{count}.npy" for count in itertools.count())

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, share):
        return bool(self.random.random() < share)

    def number(self, least, most):
        return int(self.random.integers(least, most + 1))

    def axes(self, signal):
        """Some of the frame's axes, in any order, and counted from either end."""
        rank = len(signal.axes)
        numbers = self.random.permutation(rank)[: self.number(1, rank)].tolist()
        return [number - rank * self.chance(0.2) for number in numbers]

    def save(self, values):
        """Returns the path of a new .npy file."""
        np.save(path := next(self.paths), values)
        return str(path)

    def rows(self, kind):
        """One stage or none from each row of that kind: opening, usual or closing."""
        places = [(getattr(stage, kind), stage) for stage in all_stages().values()]
        rows = {}
        for (row, share), stage in (each for each in places if each[0]):
            rows.setdefault(row, []).append((share, stage))
        for _, entries in sorted(rows.items()):
            shares, stages = zip(*entries, strict=True)
            roll = self.random.random() * max(1, sum(shares))
            yield from stages[np.searchsorted(np.cumsum(shares), roll) :][:1]

    def any_stages(self, count):
        stages = [each for each in all_stages().values() for _ in range(each.odds)]
        stages = [each for each in stages if each.works_on_slabs or not self.in_slabs]
        return [self.pick(stages) for _ in range(count)]


def try_stage(product, stage, dice):
    """Adds the stage with random options, if it can stand at the product's end."""
    if dice.in_slabs and not stage.works_on_slabs:
        return
    with suppress(Unfit):
        options = stage.draw(product.signal, dice)
        product.add(stage.name if options == {} else {stage.name: options})
        if stage.followed_by:
            try_stage(product, all_stages()[stage.followed_by], dice)


def draw_stages(product, dice, is_usual):
    for stage in dice.rows("opening"):
        try_stage(product, stage, dice)
    # The opening may already have taken the chain past some of the usual rows.
    done = [all_stages()[name].usual for name in product.signal.history]
    reached = max((usual[0] for usual in done if usual), default=0)
    stages = [stage for stage in dice.rows("usual") if is_usual and stage.usual[0] > reached]
    stages += dice.any_stages(dice.number(0, 3) if is_usual else dice.number(2, 7))
    for stage in [*stages, *dice.rows("closing")]:
        try_stage(product, stage, dice)


def draw_frame(dice, is_usual):
    rank = dice.pick([2, 3] if dice.in_slabs else [1, 1, 1, 2] if is_usual else [1, 2, 3])
    sizes = [None, (370, 419), (52, 57)] if dice.in_slabs else [(2, 299), (2, 39), (2, 13)]
    frame = [dice.number(*sizes[rank - 1]) for _ in range(rank)]
    if rank == 1 and dice.chance(0.5):
        frame = [dice.pick([32, 64, 256])]
    return frame, dice.pick([0, 0, int(np.prod(frame)) // 3])


def draw_input(dice, samples):
    channels, planar = dice.pick([(1, 1), (2, 1), (2, 1), (3, 7), (2, 2500)])
    keys = {
        "format": dice.pick(["cf32_le", "rf32_le", "ci8", "ri16_be", "rf64_le"]),
        "channels": channels,
        "planar": planar,
        "center_frequency": dice.pick([0, 1420405751]),
        "sideband": dice.pick(["upper", "upper", "lower"]),
        "buffer": "8MiB" if dice.in_slabs else "512KiB",
    }
    if dice.chance(0.3):
        keys["channel_names"] = [f"in{channel}" for channel in range(channels)]
    return Graph(-(-samples // planar) * planar, dice.number(0, 2**31), **keys)


def attempt_chain(dice):
    is_usual = not dice.in_slabs and dice.chance(0.5)
    frame, overlap = draw_frame(dice, is_usual)
    size = int(np.prod(frame))
    samples = (
        2 * size - overlap if dice.in_slabs else size * dice.number(1, 45) + dice.number(0, 600)
    )
    graph = draw_input(dice, samples)
    draw_stages(graph.add("p", (), frame, overlap), dice, is_usual)
    return graph


def first_good(attempt, seed, folder, in_slabs=False):
    """The first graph of this seed whose results single precision can hold to the tolerance."""
    for count in itertools.count():
        graph = attempt(Dice([seed, count, int(in_slabs)], folder, in_slabs))
        if all(each.stages and each.is_well_conditioned() for each in graph.products.values()):
            return graph


def draw_chain(seed, folder, in_slabs=False):
    return first_good(attempt_chain, seed, folder, in_slabs)
