"""The live page as an analyser: its past, markers, levels, bands, events, and saving the view."""

import base64
import csv
import io
import time

import numpy as np
import pytest
from harness import connect, stream, wait_for
from pages import SPECTRUM, pixels, show, unread
from PIL import Image

RADIO = {"sample_rate": 1000, "center_frequency": 10e3, "start_time": "2030-01-01T00:00:00Z"}
TIME = np.arange(1000) / 1000
TRACE, MASK, SECOND = (0x56, 0xC8, 0xFF), (0xFB, 0x71, 0x85), (0xC0, 0x84, 0xFC)


def tones(*levels):
    """A frame of 1000 with tones of those bins and decibels, over a flat floor of -80 dB."""
    samples = sum(10 ** (level / 20) * np.exp(2j * np.pi * at * TIME) for at, level in levels)
    return (samples + 0.1 * (TIME == 0)).astype("<c8")


def send_slowly(sender, frames):
    """So that each becomes a row of its own."""
    for frame in frames:
        sender.sendall(frame.tobytes())
        time.sleep(0.13)


def places_in(picture, colour):
    """Of the pixels that have that colour, also in part, as shares of the width and the height."""
    brightest = picture[..., :3].max(-1, keepdims=True)
    hues = picture[..., :3] / np.maximum(brightest, 128)
    down, across = np.nonzero(abs(hues - np.divide(colour, max(colour))).max(-1) < 0.07)
    return across / picture.shape[1], down / picture.shape[0]


def places_of(browser, colour):
    address = browser.run("return plot.toDataURL()")
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))))
    return places_in(picture[:, 62:-14], colour)


def click(browser, *names):
    for name in names:
        browser.find(name).click()


def test_the_past_is_there_on_opening_and_can_be_scrolled_back(serve, browser):
    daemon = serve(stream(unread(SPECTRUM, 1000), **RADIO))
    with connect(daemon.input()) as sender:
        send_slowly(sender, [tones((-400 + 100 * index, -10)) for index in range(8)])
        browser.open(daemon.http)
        browser.shows("peak", r"^10\.3000 kHz, -10\.0")

        def tone_on_top():
            green = pixels(browser, 32 + round(0.42 * browser.run("return plot.height")))[:, 1]
            return round(green.argmax() / len(green), 1)

        wait_for(lambda: tone_on_top() == 0.8)
        browser.find("back").send_keys("\ue010")  # End
        wait_for(lambda: tone_on_top() == 0.1)
        send_slowly(sender, [tones((400, -10))])
        browser.shows("peak", r"^10\.4000 kHz")
        assert tone_on_top() == 0.1
        click(browser, "live")
        wait_for(lambda: tone_on_top() == 0.9)
    assert browser.errors() == []


@pytest.mark.parametrize("screen", [(1400, 800), (360, 740, 1, True)], ids=["desk", "phone"])
def test_markers_find_the_peaks_and_give_their_differences(serve, browser, screen):
    daemon = serve(stream(unread(SPECTRUM, 1000), **RADIO))
    browser.resize(*screen)
    browser.open(daemon.http)
    show(browser, daemon, tones((100, -10), (-250, -30), (300, -45)))
    browser.shows("peak", "kHz")
    click(browser, "marker-peak", "marker-add")
    browser.shows(
        "markers",
        r"^1: 10\.1000 kHz, -10\.0 .* 2: 9\.7500 kHz, -30\.0 .*Δ -350\.0 Hz, -20\.0 dB$",
    )
    click(browser, "marker-next")
    browser.shows("markers", r"2: 10\.3000 kHz, -44\.8 .*, -34\.8 dB$")
    assert browser.run("return document.documentElement.scrollWidth") == screen[0]
    click(browser, "marker-clear")
    browser.shows("markers", "^$")


def test_the_levels_the_mask_and_a_second_channel_lie_where_they_should(serve, browser):
    mask = {"detect": {"mask": [[9600, -25], [9900, -25]]}}
    daemon = serve(stream(unread([*SPECTRUM, "db", mask], 1000), channels=2, **RADIO))
    browser.open(daemon.http)
    browser.shows("facts", "values")
    browser.find("also").send_keys("channel 1")
    browser.find("low").send_keys("-100\n")
    browser.find("high").send_keys("0\n")
    frame = np.stack([tones((100, -10)), tones(*[(at, -50) for at in range(290, 310)])], -1)
    wait_for(lambda: show(browser, daemon, frame) or (places_of(browser, SECOND)[0] > 0.7).any())

    def level_at(down):
        return -100 * (down - 4 / browser.run("return plot.height")) / 0.42

    across, down = places_of(browser, MASK)
    across, down = across[down < 0.42], down[down < 0.42]
    assert [across.min(), across.max()] == pytest.approx([0.1, 0.4], abs=0.003)
    assert level_at(down) == pytest.approx(-25, abs=0.7)
    across, down = places_of(browser, SECOND)
    assert level_at(down[abs(across - 0.8) < 0.02].min()) == pytest.approx(-50, abs=2)


def test_a_logarithmic_axis_and_the_rest_of_the_view_are_in_the_address(serve, browser):
    daemon = serve(stream(unread(SPECTRUM, 2000), format="rf32_le", sample_rate=2000, channels=2))
    browser.open(daemon.http)
    browser.shows("facts", "values")
    browser.find("channel").send_keys("channel 1")
    hum = np.cos(2 * np.pi * 10 * np.arange(2000) / 2000)
    show(browser, daemon, np.stack([0 * hum, hum], -1).astype("<f4"))
    browser.shows("peak", r"-3\.0 dB")
    click(browser, "logarithmic", "marker-peak")
    browser.find("low").send_keys("-60\n")
    wait_for(lambda: "levels=-60" in browser.driver.current_url)
    browser.open(daemon.http, browser.driver.current_url.split("#")[1])
    browser.shows("markers", r"^1: 10\.0 Hz, -3\.0 dB")
    assert browser.find("low").get_attribute("value") == "-60"
    browser.mouse("mouseMoved", np.log(10 / 0.5) / np.log(1000.5 / 0.5), 0.2)
    browser.shows("cursor", r"^10\.0 Hz, -3\.0 dB")
    browser.open(daemon.http, "s/p?channel=9&bins=x,-5&markers=1e9,a&also=0,0,7&levels=5,1")
    browser.shows("facts", "1001 values")
    assert browser.errors() == []


def test_an_event_in_the_list_leads_to_its_channel_and_its_row(serve, browser):
    stages = [*SPECTRUM, "db", {"detect": {"mask": -40}}]
    daemon = serve(stream(unread(stages, 1000), channels=2, channel_names=["a", "b"], **RADIO))
    quiet, loud = (np.stack([tones(), tones(*some)], -1) for some in ([], [(250, -20)]))
    with connect(daemon.input()) as sender:
        send_slowly(sender, [quiet, loud, loud, *[quiet] * 22])
        browser.open(daemon.http)
        browser.shows("events", r"^00:00:01\.000 b: 10\.25\d* kHz, 1 Hz wide, \+20\.0 dB, 2 s$")
        browser.run("events.querySelector('button').click()")
        wait_for(browser.find("live").is_displayed)
        assert browser.find("channel").get_attribute("value") == "1"
        rows = (15.5 * browser.run("return Math.floor((0.58 * plot.height - 28) / 25 / 2)")) + 28
        browser.mouse("mouseMoved", 0.7503, 0.42 + rows / browser.run("return plot.height"))
        browser.shows("cursor", r"^10\.25\d+ kHz, -20\.0 .*00:00:02\.000 UTC")


def test_bands_have_bars_and_trends_and_their_names_stay_text(serve, browser, downloads):
    ranges = {"=<b id=bold>": [9700, 9800], "gear": [10200, 10300]}
    stages = ["fft", {"power": "density"}, {"bands": {"ranges": ranges}}, "db"]
    daemon = serve(stream(unread(stages, 1000), **RADIO))
    with connect(daemon.input()) as sender:
        send_slowly(sender, [tones((-250, -20), (250, level)) for level in (-30, -35, -10)])
        browser.open(daemon.http)
        browser.shows("peak", r"^gear, -10\.0")
    browser.mouse("mouseMoved", 0.25, 0.2)
    browser.shows("cursor", r"^=<b id=bold>, -20\.0")
    browser.mouse("mouseMoved", 58 / 59, 0.95)
    browser.shows("cursor", r"^gear, -34\.9 .*00:00:01\.000 UTC")
    click(browser, "save-values")
    rows = downloads("csv")
    assert [row[0] for row in rows] == ["band", "'=<b id=bold>", "gear"]
    assert browser.run("return document.getElementById('bold')") is None


def test_a_histogram_shows_a_rare_signal_and_peaks_are_a_table(serve, browser):
    levels = {"histogram": {"frames": 100, "range": [-105, -5], "bins": 10}}
    products = {
        "p": unread([*SPECTRUM, "db", levels], 1000),
        "peaks": unread([*SPECTRUM, {"max": 100}, "db", {"peaks": 2}], 1000),
    }
    daemon = serve(stream(products, **RADIO))
    frames = np.concatenate([tones(*[(at, -20) for at in range(245, 255)]), *[tones()] * 99])
    browser.open(daemon.http, "s/p")
    show(browser, daemon, frames)
    browser.shows("peak", "100 frames")
    width, height = browser.run("return [plot.width, plot.height]")
    browser.mouse("mouseMoved", 0.75 * (width - 128) / (width - 76), 0.17)
    browser.shows("cursor", r"^-20 dB\(FS²\), 10\.2\d+ kHz, 1 frames")
    row = pixels(browser, round(0.17 * height))[: width - 128, :3].sum(1)
    assert np.flatnonzero(row > row[0] + 40).mean() / len(row) == pytest.approx(0.75, abs=0.003)
    browser.open(daemon.http, "s/peaks")
    show(browser, daemon, np.tile(tones((123, -12)), 100))
    browser.shows("peak", r"^10\.123 kHz, -12\.0")


def test_a_pulsar_has_its_profile_and_a_burst_its_place_in_the_plane(serve, browser, recordings):
    fold = {"fold": {"period": 0.163714, "bins": 64}}
    search = [{"dedisperse": {"to": 1000}}, {"pulses": {"snr": 8}}]
    daemon = serve(
        {
            name: {
                "input": {"file": str(recordings / file)},
                "products": {"p": {"stages": stages, "outputs": [{"listen": 0}]}},
            }
            for name, file, stages in [
                ("pulsar", "GBT_J1807-0847.tim", [fold]),
                ("burst", "28.fil", search),
            ]
        }
    )
    browser.open(daemon.http, "pulsar/p")
    browser.shows("peak", r"^phase 0\.\d\d, \d+ counts")
    assert (places_of(browser, TRACE)[1] < 0.42).any()
    browser.open(daemon.http, "burst/p")
    browser.shows("events", r"^[\d:.]+ DM 47\d\.\d, S/N 1\d\.\d, [\d.]+ ms wide$")
    assert browser.errors() == []


@pytest.fixture
def downloads(browser, tmp_path):
    folder = tmp_path / "downloads"
    behaviour = {"behavior": "allow", "downloadPath": str(folder)}
    browser.driver.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)

    def read(extension):
        (path,) = wait_for(lambda: list(folder.glob(f"s-p-*.{extension}")))
        if extension == "png":
            return np.array(Image.open(path))
        return list(csv.reader(path.read_text("utf-8-sig").splitlines()))

    return read


def test_the_view_is_saved_as_values_and_as_a_picture(serve, browser, downloads):
    daemon = serve(stream(unread(SPECTRUM, 1000), **RADIO))
    browser.open(daemon.http, "s/p?bins=550,650")
    frame = tones((100, -10), (120, -33))
    show(browser, daemon, frame)
    browser.shows("peak", "kHz")
    click(browser, "save-values", "save-picture")
    heading, *rows = downloads("csv")
    assert heading == ["frequency (Hz)", "latest (dB(FS²))", "max-hold (dB(FS²))"]
    table = np.array(rows, float)
    assert list(table[:, 0]) == list(range(10050, 10150))
    assert table[:, 1] == pytest.approx(
        20 * np.log10(abs(np.fft.fft(frame)[50:150]) / 1000), abs=0.01
    )
    picture = downloads("png")
    assert picture.shape[1] == browser.run("return plot.width")
    across, down = places_in(picture[:, 62:-14], TRACE)
    assert across[down.argmin()] == pytest.approx(0.505, abs=0.01)
