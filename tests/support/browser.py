"""Headless Chromium."""

import base64
import os
from contextlib import contextmanager, suppress

from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By

from tests.support.debian import installed_program
from tests.support.programs import wait_until

# Would run, or change the document, if it were ever taken for markup or sent to a terminal.
MARKUP = "</script><img src=x onerror=alert(1)><!--$data\x1b[2J"

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1360,1080",
]
_PHONE = {"width": 390, "height": 844, "deviceScaleFactor": 2, "mobile": True}
_CENTRE = """
    const target = arguments[0];
    target.scrollIntoView({block: "center"});
    const {left, top, width, height} = target.getClientRects()[0];
    return [left + (arguments[1] ?? width / 2), top + (arguments[2] ?? height / 2)];
"""


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        """Chromium drops keys and clicks until it has painted a new page."""
        self.driver.get(url)
        is_painted = "return performance.getEntriesByName('first-contentful-paint').length"
        wait_until(lambda: self.run(is_painted), "the first paint", seconds=60)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        """Read in one step, as the page may change meanwhile."""
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText)"
        return [" ".join(text.split()) for text in self.driver.execute_script(script, selector)]

    def click(self, selector):
        """Tries again if the page replaces the element in between."""

        def has_clicked():
            with suppress(StaleElementReferenceException):
                self.find(selector).click()
                return True

        wait_until(has_clicked, f"a click on {selector}", seconds=60)

    def wait_for(self, selector, text):
        def is_shown():
            return any(text in each for each in self.texts(selector))

        wait_until(is_shown, lambda: f"{text!r} in {selector}: {self.texts('body')}", seconds=60)

    def hasten_until(self, condition, what):
        """Spares the wait for the next poll, as the page catches up at once when its tab is shown."""

        def is_met():
            self.run("document.dispatchEvent(new Event('visibilitychange'))")
            return condition()

        return wait_until(is_met, lambda: f"{what}: {self.texts('body')}", seconds=60)

    def hasten_to(self, selector, text):
        self.hasten_until(
            lambda: any(text in each for each in self.texts(selector)), f"{text!r} in {selector}"
        )

    def point_in(self, selector, x=None, y=None):
        """Scrolls to the element, and gives its centre, or this offset from its corner, in the window."""
        found = wait_until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector), selector, 60)
        return self.run(_CENTRE, found[0], x, y)

    def mouse(self, action, point):
        """`action` is Moved, Pressed or Released."""
        button = {} if action == "Moved" else {"button": "left", "clickCount": 1}
        event = {"type": f"mouse{action}", "x": point[0], "y": point[1], **button}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def finger(self, point):
        """Puts a finger down, or with None lifts it."""
        points = [{"x": point[0], "y": point[1]}] if point else []
        event = {"type": "touchStart" if point else "touchEnd", "touchPoints": points}
        self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", event)

    def become_a_phone(self):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", _PHONE)
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})

    def move_to_zone(self, zone):
        self.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": zone})

    def stop_emulating(self):
        self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": False})
        self.move_to_zone("")
        self.prefer("")

    def screenshot(self):
        """The whole page, as a PNG."""
        size = self.driver.execute_cdp_cmd("Page.getLayoutMetrics", {})["cssContentSize"]
        options = {"captureBeyondViewport": True, "clip": size | {"scale": 1}}
        return base64.b64decode(self.driver.execute_cdp_cmd("Page.captureScreenshot", options)["data"])

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def take_errors(self):
        entries = self.driver.get_log("browser")
        return [
            each["message"] for each in entries if each["level"] == "SEVERE" and each["source"] != "network"
        ]


@contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = str(installed_program("chromium", "chromium", "chromium-driver"))
    for flag in [*_FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.ChromeService(str(installed_program("chromedriver", "chromium-driver")))
    with webdriver.Chrome(options, service) as driver:
        yield Browser(driver)
