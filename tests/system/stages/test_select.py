"""`select`"""

import numpy as np
import pytest
from graphs import Graph
from model import Axis, Stage, require


def flattened(signal):
    """The signal with one channel axis, which keeps the channels' names and frequencies."""
    axis = Axis.even("channel", "", signal.channels, labels=signal.names)
    if (frequencies := signal.channel_frequencies) is not None:
        axis = axis.but(unit="Hz", values=frequencies, is_even=False)
    return signal.but(channel_axes=(axis,), channel_names=None)


class Select(Stage):
    name, works_on_slabs = "select", False

    def apply(self, signal, channels, axis=None):
        require(not any(each.spectrum or each.taper is not None for each in signal.channel_axes))
        if axis is None and len(signal.channel_axes) > 1:
            signal = flattened(signal)
        (place,) = signal.find(axis) if axis else (0,)
        old = signal.channel_axes[place]
        places = [old.labels.index(each) if isinstance(each, str) else each for each in channels]
        new = old.at(places)
        steps = set(np.diff(places).tolist()) or {1}
        is_even = old.is_even and len(steps) == 1 and steps != {0}
        new = new.but(is_even=is_even, step=old.step * steps.pop())
        names = signal.channel_names and np.reshape(
            signal.channel_names, [each.size for each in signal.channel_axes]
        )
        names = signal.channel_names and tuple(names.take(places, place).ravel().tolist())
        return signal.with_grid(
            signal.grid.take(places, place + 1), {place: new}, channel_names=names
        )

    def draw(self, signal, dice):
        axis = dice.pick(signal.channel_axes)
        if dice.chance(0.4) or dice.name_of(signal, signal.channel_axes.index(axis)) is None:
            options, size, labels = {}, signal.channels, signal.names
        else:
            options, size, labels = {"axis": axis.name}, axis.size, axis.labels
        require(not labels or (len(set(labels)) == size and not any(map(str.isdigit, labels))))
        places = [dice.number(0, size - 1) for _ in range(dice.number(1, 3))]
        return {
            "channels": [labels[n] if labels and dice.chance(0.5) else n for n in places]
        } | options


def test_channels_come_in_the_order_given_by_number_or_by_name(agree):
    graph = Graph(640, format="ci4", channels=3, channel_names=["north", "east", "up"])
    signal = graph.add("first", [{"select": ["up", 0]}, "fft"], overlap=13).signal
    assert signal.names == ("up", "north")
    graph.add("last", ["fft", "power", {"average": 3}, {"select": [1, 1]}])
    agree(graph)


def test_along_an_axis_the_others_stay_and_subbands_keep_their_frequencies(agree):
    axes = [{"subband": 4}, {"polarization": 2}]
    graph = Graph(640, channels=axes, subband_width=1024, center_frequency=1e6)
    some = graph.add("some", [{"select": {"axis": "subband", "channels": [3, 0, 1]}}]).signal
    assert (some.channel_axes[0].values - 1e6).tolist() == [1536, -1536, -512]
    flat = graph.add("flat", [{"select": [7, 2]}]).signal
    assert (flat.channel_axes[0].values - 1e6).tolist() == [1536, -512]
    stokes = ["fft", {"cross": "stokes"}, {"select": {"axis": "stokes", "channels": ["I"]}}]
    assert graph.add("total", stokes).signal.channels == 4
    agree(graph)


@pytest.mark.parametrize(
    ("options", "names", "message"),
    [
        ("2", ["a", "b"], 'has no "2" along channel, which has 2, counted from 0'),
        ("nort", ["north", "b"], 'did you mean "north"?'),
        ("1", ["1", "2"], 'could take "1" for more than one channel'),
        ("[]", ["a", "b"], "one channel or more"),
        ("{channels: 0, axis: time}", ["a", "b"], "slice keeps a part of the frame's"),
    ],
)
def test_what_names_no_single_channel_is_refused(check, options, names, message):
    input = {"channels": 2, "channel_names": names}
    assert message in check(f"[select: {options}]", frame=8, input=input).stderr
