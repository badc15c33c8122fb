"""The live page: what the daemon gives it, and what Chromium makes of that."""

import http.server
import json
import threading

import numpy as np
import pytest
from harness import ANY_PORT, connect, send, spectrad, stream, wait_for
from pages import SPECTRUM, pixels, show, unread
from ports import free_ports
from reference import assert_close, encode, noise

BINS = 131072
RADIO = {"sample_rate": BINS * 10, "center_frequency": 145e6}


def carrier(at, amplitude=1.0, size=BINS):
    floor = 1e-3 * noise(np.random.default_rng(0), 1, size)[0]
    return (amplitude * np.exp(2j * np.pi * at * np.arange(size) / size) + floor).astype("<c8")


def look(daemon, **query):
    status, body = daemon.get(
        "/page/rows?product=s/p" + "".join(f"&{key}={value}" for key, value in query.items())
    )
    assert status == 200, body
    line, floats = body.split(b"\n", 1)
    parts, values = {}, np.frombuffer(floats, "<f4")
    for part in json.loads(line)["parts"]:
        some, values = np.split(values, [part["width"] * part["height"]])
        parts[part["name"]] = some.reshape(part["height"], -1)
    return parts


def pooled(values, parts, function=np.maximum):
    return function.reduceat(values, np.arange(parts) * values.shape[-1] // parts, axis=-1)


def test_each_column_has_the_extremes_of_its_bins_in_the_order_of_frequency(serve):
    daemon = serve(stream(unread(["fft"], 9001, precision="double"), channels=3))
    data, values = encode(noise(np.random.default_rng(1), 3, 9001 * 4), "cf32_le")
    spectra = np.fft.fftshift(np.abs(np.fft.fft(values[2].reshape(4, -1))), -1)
    look(daemon, channel=2)
    with connect(daemon.input()) as sender:
        for frame in np.split(np.frombuffer(data, "u1"), 4):
            sender.sendall(frame)
            wait_for(lambda: look(daemon, channel=2))
    dice = np.random.default_rng(2)
    for _ in range(20):
        first, end = sorted(dice.choice(9002, 2, replace=False))
        width = min(dice.integers(1, 2000), end - first)
        parts = look(daemon, channel=2, again=1, width=width, to=end, **{"from": first})
        assert_close(parts["latest"], pooled(spectra[-1:, first:end], width))
        assert_close(parts["least"], pooled(spectra[-1:, first:end], width, np.minimum))
        assert_close(parts["hold"][0], pooled(spectra.max(0)[first:end], width))
    assert daemon.get("/page/rows?product=s/p&again=1&width=-1")[0] == 400
    assert daemon.get("/page/rows?product=s/q")[0] == 404


@pytest.mark.parametrize("keys", [{}, {"device_memory": "256KiB"}], ids=["whole", "slabs"])
def test_a_plane_of_a_volume_is_in_the_order_of_its_axes(serve, keys):
    daemon = serve(stream(unread(["fft", "magnitude"], [33, 41, 30])), **keys)
    data, values = encode(noise(np.random.default_rng(1), 1, 33 * 41 * 30), "cf32_le")
    query = {"plane": 5, "width": 7, "height": 9}
    look(daemon, **query)
    send(daemon.input(), data)
    plane = np.fft.fftshift(np.abs(np.fft.fftn(values.reshape(33, 41, 30))))[5]
    assert_close(wait_for(lambda: look(daemon, **query))["latest"], pooled(pooled(plane, 7).T, 9).T)


def test_a_carrier_of_one_bin_shows_and_zooming_finds_its_frequency(serve, browser):
    daemon = serve(stream(unread(SPECTRUM, BINS), **RADIO))
    browser.open(daemon.http)
    show(browser, daemon, carrier(20001, 0.1))
    browser.shows("peak", r"145\.200010 MHz, -20\.0 dB\(FS²\)")
    share = (BINS / 2 + 20001.5) / BINS
    top_of_waterfall = 28 + round(0.42 * browser.run("return plot.height"))
    for y in (60, top_of_waterfall):
        green = pixels(browser, y)[:, 1]
        assert green.argmax() / len(green) == pytest.approx(share, abs=0.002)
    browser.mouse("mouseMoved", share, 0.2)
    browser.shows("cursor", r"^145\.\d{4} MHz")
    browser.mouse("mouseWheel", share, 0.2, deltaX=0, deltaY=-1700)
    browser.shows("cursor", r"^145\.(199|200)\d{3} MHz")
    browser.find("zoom-all").click()
    browser.mouse("mouseMoved", 0.5001, 0.2)
    browser.shows("cursor", r"14(5\.00|4\.99)\d+ MHz, -1\d\d\.\d dB")
    assert browser.errors() == []


def test_the_max_hold_keeps_a_burst_until_it_is_cleared(serve, browser):
    def held_at():
        red, _, blue, _ = pixels(browser, 60).T
        orange = red > blue + 20
        return set((np.flatnonzero(orange) / len(orange)).round(1))

    daemon = serve(stream(unread(SPECTRUM, 1000), sample_rate=1000))
    browser.open(daemon.http)
    for at in (-300, 200):
        show(browser, daemon, carrier(at, size=1000))
        browser.shows("peak", f"^{at}.0 Hz")
    assert held_at() == {0.2}
    for _ in range(2):
        browser.find("hold").click()
    wait_for(lambda: not held_at())


def test_any_product_and_channel_can_be_chosen_and_names_stay_text(serve, browser):
    names = ["<b id=bold>x</b>", "second"]
    products = {"p": unread(SPECTRUM, 64), "image": unread(["fft", "magnitude"], [16, 32])}
    daemon = serve(stream(products, channels=2, channel_names=names, unit="<i id=bold>"))
    rows, columns = np.mgrid[:16, :32]
    image = np.exp(2j * np.pi * (3 * rows / 16 - 5 * columns / 32)).ravel()
    browser.open(daemon.http, "s/image")
    browser.shows("channel", "<b id=bold>x</b> second")
    browser.find("channel").send_keys("second")
    samples = np.stack([0 * image, image], -1).astype("<c8")
    wait_for(
        lambda: show(browser, daemon, samples) or "54.2 dB(<i id=bold>)" in browser.text("peak")
    )
    browser.shows("peak", r"^0\.19 .*, -0\.16 ")
    daemon.reload(**{"<img id=bold>": 1})
    browser.shows("log", "<img id=bold>")
    assert browser.run("return document.getElementById('bold')") is None
    assert browser.errors() == []


def test_a_drill_can_be_watched_and_the_page_outlives_the_daemon(serve, browser):
    (port,) = free_ports(1)
    daemon = serve(
        stream(unread(SPECTRUM, 1000), sample_rate=1000), http=port, drills=True, control="c"
    )
    browser.open(daemon.http)
    browser.shows("devices", "cpu running")
    spectrad("drill", "crash", "--device", "cpu", "--socket", daemon.folder / "c")
    browser.shows("devices", r"restarts 1 .*\(a drill\); recovered in")
    browser.shows("log", "cpu: drill: crash")
    daemon.close()
    browser.shows("status", "offline")
    daemon = serve(stream(unread(SPECTRUM, 500), sample_rate=1000), http=port)
    browser.shows("facts", "500 values")
    show(browser, daemon, carrier(100, size=500))
    browser.shows("peak", "^200 Hz")
    browser.shows("status", "ok")


def test_it_fits_a_phone_and_zooms_by_pinching(serve, browser):
    daemon = serve({"s" * 64: stream(unread(SPECTRUM, BINS), **RADIO)})
    browser.resize(360, 740, 3, phone=True)
    browser.open(daemon.http)
    show(browser, daemon, carrier(3), "s" * 64)
    browser.shows("peak", r"^145\.000030 MHz")
    browser.touch("touchStart", (0.5, 0.2))
    browser.touch("touchEnd")
    browser.shows("cursor", r"^\d+\.\d{3} MHz")
    assert browser.run("return document.documentElement.scrollWidth") == 360
    browser.touch("touchStart", (0.48, 0.2), (0.52, 0.2))
    browser.touch("touchMove", (0.05, 0.2), (0.95, 0.2))
    browser.touch("touchEnd")
    browser.shows("cursor", r"^\d+\.\d{5} MHz")


def test_it_asks_for_the_token(serve, browser, tmp_path):
    (tmp_path / "token").write_text("right")
    daemon = serve(
        stream(unread(SPECTRUM, 64)),
        http={"listen": ANY_PORT, "token": {"file": str(tmp_path / "token")}},
    )
    browser.open(daemon.http)
    for token, name, text in [("wröng", "login", "is wrong"), ("right", "devices", "running")]:
        browser.shows("status", "locked")
        browser.find("token").clear()
        browser.find("token").send_keys(token + "\n")
        browser.shows(name, text)


def test_another_site_cannot_read_the_data(serve, browser):
    class Site(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<html></html>")

    daemon = serve(stream(unread(SPECTRUM, 64)))
    read = "return fetch(arguments[0]).then((reply) => reply.text(), () => 'blocked')"
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        browser.open(f"other.example:{site.server_port}")
        site.shutdown()
    assert browser.run(read, f"http://{daemon.http}/page/state") == "blocked"
    browser.open(daemon.http.replace("127.0.0.1", "other.example"))
    assert "does not know itself by this name" in browser.run(read, "/page/state")
    browser.open(daemon.http)
    assert "streams" in browser.run(read, "/page/state")


def test_an_event_is_marked_for_a_viewer_who_comes_after_its_onset(serve, browser):
    daemon = serve(stream(unread([*SPECTRUM, "detect"], 1024), **RADIO))
    with connect(daemon.input()) as sender:
        sender.sendall(np.tile(carrier(256, size=1024), 2).tobytes())
        wait_for(lambda: b'product="p"} 1\n' in daemon.get("/metrics")[1])
        browser.open(daemon.http)
        browser.shows("facts", "values")
        sender.sendall(carrier(256, size=1024).tobytes())
        browser.shows("peak", "MHz")
        row = pixels(browser, 29 + round(0.42 * browser.run("return plot.height")))
    marked = np.flatnonzero((row[:, :3] == [0x4A, 0xDE, 0x80]).all(1))
    assert marked / len(row) == pytest.approx([0.75, 0.75], abs=0.005)
    assert not browser.errors()


def test_the_history_can_be_switched_off(serve):
    daemon = serve(stream(unread(["fft", "power"], 1024)))
    data = encode(noise(np.random.default_rng(1), 1, 1024), "cf32_le")[0]

    def has_past_after_a_result():
        look(daemon)
        with connect(daemon.input()) as sender:
            sender.sendall(data)
        wait_for(lambda: "latest" in look(daemon))
        return "past" in look(daemon, past=1)

    assert has_past_after_a_result()
    assert daemon.reload(http={"listen": "127.0.0.1:0", "history": False}) is None
    assert not has_past_after_a_result()
