"""`detrend`"""

from graphs import Graph
from model import Stage


class Detrend(Stage):
    name = "detrend"

    def apply(self, signal):
        means = signal.x.mean(tuple(range(2, signal.x.ndim)), keepdims=True)
        return signal.but(x=signal.x - means, signed=True)


def test_each_channel_of_each_frame_has_a_mean_of_its_own(agree):
    graph = Graph(600, channels=3)
    graph.add("p", ["detrend"], [4, 5], overlap=7)
    agree(graph)
