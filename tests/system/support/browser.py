"""Chromium on the live page. Run as a program, it takes the manual's screenshot of a demo."""

import re
import shutil
import subprocess
import sys
import time

from harness import PROGRAM, wait_for


class Browser:
    def __init__(self, width=1400, height=800, scale=1, phone=False):
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service

        options = webdriver.ChromeOptions()
        # There is no internet for it, and one other site, which is on the loopback too.
        names = "MAP other.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        for flag in [
            "headless",
            "no-sandbox",
            "no-proxy-server",
            "disable-background-networking",
            f"host-resolver-rules={names}",
        ]:
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.driver = webdriver.Chrome(
            service=Service(shutil.which("chromedriver")), options=options
        )
        self.resize(width, height, scale, phone)

    def resize(self, width, height, scale=1, phone=False):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": phone}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": phone})

    def open(self, address, product=""):
        self.driver.get("about:blank")
        self.driver.get(f"http://{address}/#{product}")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, name):
        return self.driver.find_element("id", name)

    def text(self, name):
        return " ".join(self.find(name).text.replace("\u2212", "-").split())

    def shows(self, name, pattern):
        try:
            return wait_for(lambda: re.search(pattern, self.text(name)))
        except AssertionError:
            raise AssertionError(f"{name} shows {self.text(name)!r}") from None

    def place(self, x, y):
        """Of those shares of the plot, within its margins."""
        box = self.run("return plot.getBoundingClientRect()")
        return {"x": box["x"] + 62 + x * (box["width"] - 76), "y": box["y"] + y * box["height"]}

    def mouse(self, kind, x, y, **more):
        self.driver.execute_cdp_cmd(
            "Input.dispatchMouseEvent", {"type": kind, **self.place(x, y), **more}
        )

    def touch(self, kind, *places):
        points = [{**self.place(*place), "id": index} for index, place in enumerate(places)]
        self.driver.execute_cdp_cmd(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": points}
        )

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]


def photograph(path):
    with subprocess.Popen(
        [PROGRAM, "demo"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as demo:
        lines = (line for line in demo.stderr if "Live page" in line or "drill hang" in line)
        address = re.search(r"http://(\S+)/", next(lines))[1]
        drill = next(lines).split("spectrad drill")[1].split()
        browser = Browser(1280, 720)
        browser.open(address)
        time.sleep(6)
        subprocess.run([PROGRAM, "drill", "crash", *drill[1:]], check=True)
        time.sleep(9)
        for name in ("marker-peak", "marker-add"):
            browser.find(name).click()
        browser.mouse("mouseMoved", 0.2459, 0.2)
        time.sleep(0.2)
        browser.driver.save_screenshot(path)
        browser.driver.quit()
        demo.terminate()


if __name__ == "__main__":
    photograph(sys.argv[1])
