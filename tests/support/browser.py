"""Headless Chromium."""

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


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """Read in one step, as the page replaces its elements."""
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
