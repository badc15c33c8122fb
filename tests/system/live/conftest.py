import pytest
from browser import Browser


@pytest.fixture(scope="module")
def chromium():
    pytest.importorskip("selenium", reason="needs chromium-driver and python3-selenium")
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(chromium):
    chromium.resize(1400, 800)
    chromium.errors()
    yield chromium
    chromium.driver.get("about:blank")
