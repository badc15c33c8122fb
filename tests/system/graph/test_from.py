"""Products that take the results of others, and what holds across the ring between them."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import spectrad as client
from descriptor_store import RestartingDaemon
from harness import ANY_PORT, Reader, connect, product, send, spectrad, stream, wait_for

WAITING = [{"listen": ANY_PORT, "when_slow": "wait"}]


def of(source, stages, **keys):
    return {"from": source, "stages": stages, "outputs": WAITING, **keys}


def means(second=3, first=2, **keys):
    """Frames of one sample, so that a ramp shows which samples a result is made of."""
    source = {"frame": 1, "stages": [{"average": first}]}
    return stream({"a": source, "p": of("a", [{"average": second}])}, format="rf32_le", **keys)


def ramp(start, stop):
    return np.arange(start, stop, dtype="<f4")


def levels(*segments):
    return [level for each in segments if each.data for level in each.results.ravel().tolist()]


def check(folder, products, status=0, **keys):
    lines = [
        "devices: cpu",
        "streams:",
        "  s:",
        f"    input: {json.dumps(stream({}, **keys)['input'])}",
    ]
    lines += [
        "    products:",
        *(f"      {name}: {json.dumps(each)}" for name, each in products.items()),
    ]
    (folder / "c.yaml").write_text("\n".join(lines))
    return spectrad("check", "c.yaml", status=status, cwd=folder)


def test_check_shows_each_edge_what_is_shared_and_what_is_not_fused(tmp_path):
    bank = ["polyphase", "fft", "power"]
    products = {
        "mean": product([*bank, {"average": 16}], 256),
        "top": product([*bank, {"max": 16}], 256),
        "ripple": of("mean", [{"fft": "time"}, "magnitude"], frame=32),
        "exact": product(["fft"], 256, precision="double"),
    }
    text = re.sub(" +", " ", check(tmp_path, products, sample_rate=4096).stdout)
    assert "fft [1, 256] complex FS 16/s once for 2 products; fused" in text
    assert "average [1, 256] real FS^2 1/s in one pass with the reductions beside it" in text
    assert "from mean [1, 32, 256] real FS^2 0.03125/s through a derived ring" in text
    assert "not fused: it is in double precision" in text
    assert re.search(r"derived ring behind mean: \d+ results, for a reach of 32", text)


@pytest.mark.parametrize(
    ("products", "message"),
    [
        ({"a": of("b", []), "b": of("a", [])}, "c.yaml:6: from makes a cycle: a takes b takes a"),
        ({"a": of("a", [])}, "c.yaml:6: from makes a cycle: a takes a"),
        (
            {"wide": product([]), "b": of("wid", [])},
            'c.yaml:7: from names "wid", which is no product',
        ),
        (
            {"a": product([{"average": "all"}]), "b": of("a", [])},
            "c.yaml:7: from would get no results",
        ),
        ({"a": product([]), "b": of("a", [], frame=[2, 2])}, "c.yaml:7: frame must be one number"),
        (
            {
                "a": product([{"average": {"frames": "1s", "align": "utc"}}]),
                "b": of("a", [], frame=4),
            },
            "c.yaml:7: from with a frame needs evenly spaced results",
        ),
        ({"a": product([], 65536), "b": of("a", [])}, "c.yaml:4: a buffer of 64KiB cannot hold"),
    ],
)
def test_a_graph_that_cannot_run_is_refused_with_its_place(tmp_path, products, message):
    assert message in check(tmp_path, products, 2, sample_rate=4096, buffer="64KiB").stderr


def test_a_pool_refuses_a_graph_that_it_cannot_cut(tmp_path):
    broker = {"nats": "nats://127.0.0.1:4222"}
    twice = product([{"average": 2}, {"max": 2}], outputs=[broker])
    settings = {"input": {**broker, "format": "cf32_le"}, "products": {"p": twice}}
    (tmp_path / "c.yaml").write_text(json.dumps({"streams": {"s": settings}}))
    assert "pool" in spectrad("check", tmp_path / "c.yaml", status=2).stderr


def test_a_short_last_result_is_not_passed_on_and_counts_as_unused(serve, device):
    daemon = serve(means(), device)
    reader = daemon.reader()
    send(daemon.input(), ramp(0, 11))
    segment = reader.segment()
    assert (levels(segment), segment.frames) == ([2.5, 7.5], [3, 2])
    assert (segment.end["next_sample"], segment.end["unused_samples"]) == (11, 1)


def test_a_slow_reader_of_the_second_product_holds_up_the_stream_and_loses_nothing(serve):
    products = {
        "a": {"frame": 512, "stages": [{"average": 1}]},
        "p": of("a", [], frame=4, overlap=3),
    }
    daemon = serve(stream(products, format="rf32_le", buffer="64KiB"))
    reader, samples = daemon.reader(), ramp(0, 1 << 22)
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send, daemon.input(), samples)
        wait_for(lambda: daemon.stream()["state"].startswith("waiting"))
        results = reader.segment().results
        sending.result()
    assert np.array_equal(results[:, 0, :, 0], 512 * np.add.outer(np.arange(8189), np.arange(4)))


def test_a_reload_of_the_second_product_keeps_the_first_ones_sum(serve):
    daemon = serve(means(first=4))
    reader = daemon.reader()
    with connect(daemon.input()) as sender:
        sender.sendall(ramp(0, 18))
        wait_for(lambda: daemon.stream()["samples_received"] == 18)
        assert daemon.reload(means(2, first=4)) is None
        sender.sendall(ramp(18, 32))
    segment = reader.segment()
    assert (levels(segment), segment.frames) == ([5.5, 13.5, 19.5, 27.5], [3, 1, 2, 2])


@pytest.mark.parametrize("changes", [False, True], ids=["the same", "another source"])
def test_a_restart_hands_over_unread_results_and_the_open_sum(tmp_path, changes):
    def settings(*stages):
        source = {"frame": 1, "stages": [*stages, {"average": 4}]}
        return stream({"a": source, "p": of("a", [], frame=3)}, format="rf32_le")

    with closing(
        RestartingDaemon(tmp_path, {"devices": "cpu", "streams": {"s": settings()}})
    ) as daemon:
        reader = daemon.wait_until_ready().reader()
        with connect(daemon.input()) as sender:
            sender.sendall(ramp(0, 22))
            wait_for(lambda: daemon.stream()["samples_received"] == 22)
            if changes:
                daemon.write(daemon.config | {"streams": {"s": settings("magnitude")}})
            daemon.restart()
            sender.sendall(ramp(22, 36))
        before, after = reader.segment(), reader.segment()
    assert levels(before) == [1.5, 5.5, 9.5]
    if changes:
        assert [(gap["first_sample"], gap["samples"], gap["cause"]) for gap in after.gaps] == [
            (12, 10, "failed")
        ]
        assert levels(after) == [23.5, 27.5, 31.5]
    else:
        assert (after.gaps, levels(after)) == ([], [13.5, 17.5, 21.5, 25.5, 29.5, 33.5])


def test_results_that_are_aligned_to_utc_keep_their_times_in_files_and_in_python(serve):
    stages = [{"average": {"frames": "1s", "align": "utc"}}]
    outputs = [*WAITING, {"file": "p.npy"}]
    keys = {"format": "rf32_le", "sample_rate": 10, "start_time": "2030-01-01T00:00:00.5Z"}
    daemon = serve(stream(product(stages, 3, outputs), **keys))
    with closing(Reader(daemon.output())) as raw:
        assert "samples_per_result" not in raw.description
    reader = client.read(daemon.output())
    send(daemon.input(), ramp(0, 66))
    firsts, frames = [0, 6, 15, 27, 36, 45, 57], [2, 3, 4, 3, 3, 4, 3]
    assert [(each.first_sample, each.frames) for each in reader.segment()] == list(
        zip(firsts, frames, strict=True)
    )
    daemon.stop()
    stored = client.load(daemon.folder / "p.npy")
    assert (stored.first_samples.tolist(), stored.frames.tolist()) == (firsts, frames)
    assert (stored.segments, str(stored.times[3])) == (
        (slice(0, 7),),
        "2030-01-01T00:00:03.200000000",
    )


def test_files_that_need_even_times_or_one_band_refuse_others(tmp_path):
    aligned = ["fft", "power", {"average": {"frames": "1s", "align": "utc"}}]
    refused = check(tmp_path, {"p": product(aligned, 8, [{"file": "p.fil"}])}, 2, sample_rate=64)
    assert "which align: utc does not give" in refused.stderr
    keys = {"channels": [{"subband": 2}], "subband_width": 64, "sample_rate": 64}
    refused = check(tmp_path, {"p": product(["fft", "power"], 8, [{"file": "p.fil"}])}, 2, **keys)
    assert "join the subbands, or select one" in refused.stderr
    check(tmp_path, {"p": product(["fft", "power", "join"], 8, [{"file": "p.fil"}])}, **keys)


def test_a_hundred_products_and_ten_thousand_channels(serve):
    many = {f"p{n}": product([{"average": n + 1}], 1) for n in range(100)}
    daemon = serve(
        {
            "s": stream(many, format="rf32_le"),
            "t": stream(product(["fft"], 2), format="rf32_le", channels=10_000),
        }
    )
    last, wide = daemon.reader("s", "p99"), daemon.reader("t")
    send(daemon.input(), ramp(0, 200))
    send(daemon.input("t"), ramp(0, 20_000))
    assert levels(last.segment()) == [49.5, 149.5]
    assert wide.segment().results[0, -1].tolist() == [29_998, -10_000]


def test_a_first_aligned_result_may_be_far_shorter_than_a_block(serve):
    """The others are longer than the ring, so only this one is summed within one task."""
    frame, start = 65536, "2030-01-01T00:59:57Z"
    chain = product([{"average": {"frames": "1h", "align": "utc"}}], frame)
    daemon = serve(stream(chain, format="rf32_le", sample_rate=frame, start_time=start))
    reader = daemon.reader()
    send(daemon.input(), np.arange(8, dtype="<f4").repeat(frame))
    assert reader.segment().results[:, 0, -1].tolist() == [1, 5]
    assert daemon.health()["devices"][0]["restarts"] == 0
