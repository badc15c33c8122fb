"""Draws inputs, chains and graphs at random. Each stage's own file says how it is drawn."""

import functools
import itertools
import math
from contextlib import suppress

import numpy as np
from graphs import RATE, Graph
from model import Unfit, all_stages, parts_of, require

MOST_AXES = 3  # Of a frame.
REDUCTION_ROW = 5  # Among the usual rows.


def leaders():
    """The stages that prepare the frame for the one that has to follow them."""
    return [name for name, stage in all_stages().items() if stage.followed_by]


class Dice:
    """The source of chance that a stage's `draw` is given."""

    def __init__(self, seed, folder, in_slabs=False):
        self.random = np.random.default_rng(seed)
        self.in_slabs = in_slabs  # True if the device cannot hold a whole frame.
        self.most_changes = 0  # For each stage that has live options.
        stem = "-".join(map(str, seed))
        self.paths = (folder / f"{stem}-{count}.npy" for count in itertools.count())

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, share):
        return bool(self.random.random() < share)

    def number(self, least, most):
        return int(self.random.integers(least, most + 1))

    def name_of(self, signal, place):
        """One of `every_axis`, by name or by number from either end. None if it has neither."""
        names, number = [axis.name for axis in signal.every_axis], place - len(signal.channel_axes)
        ways = [number, number, number - len(signal.axes)] if number >= 0 else []
        ways += [names[place]] if names.count(names[place]) == 1 else []
        return self.pick(ways) if ways else None

    def axes(self, signal):
        """Some even axes, in any order. Now and then the last channel axis is among them."""
        places = signal.find()
        is_free = not (signal.history and signal.history[-1] in leaders())
        if is_free and len(places) < MOST_AXES and not self.in_slabs and self.chance(0.15):
            places.append(len(signal.channel_axes) - 1)
        require(signal.axes)
        places = [place for place in places if signal.every_axis[place].is_even]
        names = [self.name_of(signal, place) for place in self.random.permutation(places).tolist()]
        names = [name for name in names if name is not None]
        require(names)
        return names[: self.number(1, len(names))]

    def changes(self, stage, signal, options):
        """Perhaps a few changes of a stage's live options, each with its sample."""
        samples = sorted({self.sample(signal) for _ in range(self.number(0, self.most_changes))})
        changes = [(sample, stage.draw_change(signal, options, self)) for sample in samples]
        return [(sample, change) for sample, change in changes if change]

    def sample(self, signal):
        """The first of an array, or one beside that, since mistakes are made there."""
        return max(1, int(self.pick(signal.first)) + self.number(-1, 1))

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
        stages = [each for each in all_stages().values() for _ in range(each.odds * each.is_drawn)]
        stages = [each for each in stages if each.works_on_slabs or not self.in_slabs]
        return [self.pick(stages) for _ in range(count)]


def try_stage(product, stage, dice):
    """Adds the stage with random options, if it can stand at the product's end."""
    if dice.in_slabs and not stage.works_on_slabs:
        return
    with suppress(Unfit):
        options = stage.draw(product.signal, dice)
        entry = stage.name if options == {} else {stage.name: options}
        product.add(entry, dice.changes(stage, product.signal, options))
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
    require(not product.signal.after_transform)
    for stage in [*stages, *dice.rows("closing")]:
        try_stage(product, stage, dice)


def draw_frame(dice, is_usual):
    rank = dice.pick([2, 3] if dice.in_slabs else [1, 1, 1, 2] if is_usual else [1, 2, 3])
    sizes = [None, (370, 419), (52, 57)] if dice.in_slabs else [(2, 299), (2, 39), (2, 13)]
    frame = [dice.number(*sizes[rank - 1]) for _ in range(rank)]
    if rank == 1 and dice.chance(0.5):
        frame = [dice.pick([32, 64, 256])]
    return frame, dice.pick([0, 0, int(np.prod(frame)) // 3])


def draw_channels(dice):
    """The keys of an input that describe its channels."""
    channels, planar = dice.pick([(1, 1), (2, 1), (2, 1), (3, 7), (2, 2500)])
    keys = {"channels": channels, "planar": planar}
    if not dice.in_slabs and dice.chance(0.4):
        sizes = {"antenna": dice.number(1, 3), "subband": dice.number(2, 4), "polarization": 2}
        names = dice.random.permutation(list(sizes))[: dice.pick([1, 2, 2, 3])].tolist()
        keys = {
            "channels": [{name: sizes[name]} for name in names],
            "planar": dice.pick([1, 1, 16]),
        }
        channels = math.prod(sizes[name] for name in names)
        if "subband" in names:
            keys["subband_width"] = dice.pick([RATE, RATE, -RATE, 768])
    if dice.chance(0.3):
        keys["channel_names"] = [f"in{channel}" for channel in range(channels)]
    return keys


def draw_format(dice):
    if dice.in_slabs or dice.chance(0.7):
        return {"format": dice.pick(["cf32_le", "rf32_le", "ci8", "ri16_be", "rf64_le"])}
    name = dice.pick(["ri10", "ci10", "ci12", "ru12", "ci4", "ru2", "cu1"])
    keys = {"format": name, "bit_order": dice.pick(["high", "low"])}
    return keys | ({"levels": [-3.3165, -1, 1, 3.3165]} if name == "ru2" else {})


def draw_input(dice, samples):
    keys = (
        draw_channels(dice)
        | draw_format(dice)
        | {
            "center_frequency": dice.pick([0, 1420405751]),
            "sideband": dice.pick(["upper", "upper", "lower"]),
            "start_time": f"2030-01-01T{dice.pick(['00:00:00', '07:13:21.3217', '23:59:58.25'])}Z",
            "buffer": "8MiB" if dice.in_slabs else "512KiB",
        }
    )
    if isinstance(keys["channels"], list):
        keys["buffer"] = "4MiB"
    unit = math.lcm(8, keys["planar"])  # So many samples are whole bytes, and whole runs.
    return Graph(-(-samples // unit) * unit, dice.number(0, 2**31), **keys)


def attempt_chain(dice):
    is_usual = not dice.in_slabs and dice.chance(0.5)
    frame, overlap = draw_frame(dice, is_usual)
    size = int(np.prod(frame))
    samples = (
        size + (size - overlap) * dice.number(1, 4)
        if dice.in_slabs
        else size * dice.number(1, 45) + dice.number(0, 600)
    )
    graph = draw_input(dice, samples)
    draw_stages(graph.add("p", (), frame, overlap), dice, is_usual)
    return graph


def draw_upsets(graph, dice):
    """Chooses where the sender connects anew, the daemon restarts, and so on."""
    unit = math.lcm(8, graph.input["planar"])
    places = dice.random.permutation(np.arange(unit, graph.samples, unit)).tolist()
    for upsets, most in ((graph.breaks, 1), (graph.restarts, 2), (graph.kills, 2)):
        upsets += sorted(places.pop() for _ in range(min(len(places), dice.number(0, most))))
    if dice.chance(0.4):
        samples = sorted({dice.number(1, graph.samples - 1) for _ in range(2)})
        graph.scales = [(sample, dice.pick([0.5, -2, 3])) for sample in samples]
    dice.most_changes = 2


def draw_branch(graph, name, dice):
    """A product that begins as an earlier one does, and then goes its own way."""
    other = dice.pick([each for each in graph.products.values() if not each.signal.checks])
    stages = other.stages[: dice.number(1, len(other.stages) or 1)]
    require(stages and not all_stages()[parts_of(stages[-1])[0]].followed_by)
    keys = other.keys
    if "from" in keys:
        return graph.add_from(name, keys["from"], stages, keys.get("frame"), keys.get("overlap", 0))
    return graph.add(name, stages, keys["frame"], keys["overlap"]["samples"])


def draw_consumer(graph, name, dice):
    """A product of an earlier one's results, one at a time or stacked."""
    source = dice.pick([key for key, each in graph.products.items() if not each.signal.checks])
    if len(graph.products[source].signal.axes) == MOST_AXES or dice.chance(0.5):
        return graph.add_from(name, source)
    frame = dice.pick([2, 3, 8])
    return graph.add_from(name, source, (), frame, dice.pick([0, frame // 2, frame - 1]))


def attempt_graph(dice, is_upset):
    graph = draw_input(dice, dice.number(8000, 30000))
    if is_upset:
        draw_upsets(graph, dice)
    frame = dice.pick(
        [[32], [64], [64], [dice.number(5, 99)], [dice.number(2, 6), dice.number(3, 12)]]
    )
    draw_stages(graph.add("p0", (), frame, dice.pick([0, 0, math.prod(frame) // 3])), dice, True)
    require(not graph.products["p0"].signal.checks)
    for number in range(1, dice.number(3, 7)):
        with suppress(Unfit):
            product = dice.pick([draw_branch, draw_consumer])(graph, f"p{number}", dice)
            reductions = [stage for stage in dice.rows("usual") if stage.usual[0] == REDUCTION_ROW]
            stages = [*dice.any_stages(dice.number(0, 2)), *reductions]
            for stage in [*stages, *dice.any_stages(dice.number(0, 2)), *dice.rows("closing")]:
                try_stage(product, stage, dice)
    return graph


def first_good(attempt, seed, folder, in_slabs=False):
    """The first graph of this seed whose results single precision can hold to the tolerance."""
    for count in itertools.count():
        with suppress(Unfit):
            graph = attempt(Dice([seed, count, int(in_slabs)], folder, in_slabs))
            if all(each.stages and each.is_well_conditioned() for each in graph.products.values()):
                return graph


def draw_chain(seed, folder, in_slabs=False):
    return first_good(attempt_chain, seed, folder, in_slabs)


def draw_graph(seed, folder, is_upset=False):
    """One that is upset has several segments, changes of parameters, kills and restarts."""
    return first_good(functools.partial(attempt_graph, is_upset=is_upset), seed, folder)
