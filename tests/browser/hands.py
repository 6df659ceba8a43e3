"""The three ways to work the page. A finger works it on a phone's screen."""

from contextlib import suppress
from urllib.parse import urlencode

from selenium.common import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from tests.support.programs import wait_until


def link_to(within="", **address):
    """A selector, as in `link_to("#matches", pod="shop/web-1")`."""
    return f'{within} a[href="#{urlencode(address)}"]'


class Mouse:
    def __init__(self, browser):
        self.browser = browser

    def down(self, point):
        self.browser.mouse("Moved", point)
        self.browser.mouse("Pressed", point)

    def up(self, point):
        self.browser.mouse("Released", point)

    def activate(self, selector, *offset):
        self.down(point := self.browser.point_in(selector, *offset))
        self.up(point)

    def choose(self, selector, text):
        self.browser.wait_for(f"{selector} option", text)
        Select(self.browser.find(selector)).select_by_visible_text(text)

    def search(self, text):
        self.activate("#search")
        self.browser.press(text)

    def close_details(self):
        self.activate("#close")


class Finger(Mouse):
    def __init__(self, browser):
        super().__init__(browser)
        browser.become_a_phone()

    def down(self, point):
        self.browser.finger(point)

    def up(self, _):
        self.browser.finger(None)

    def search(self, text):
        self.activate("#search")
        self.browser.wait_for("#search:focus", "")
        self.browser.press(text)


class Keyboard:
    def __init__(self, browser):
        self.browser = browser

    def activate(self, selector):
        """The results of a search come and go while it is being typed."""

        def has_pressed():
            with suppress(NoSuchElementException, StaleElementReferenceException):
                self.browser.find(selector).send_keys(Keys.ENTER)
                return True

        wait_until(has_pressed, f"Enter on {selector}", seconds=60)

    def choose(self, selector, text):
        self.browser.wait_for(f"{selector} option", text)
        self.browser.find(selector).send_keys(text)

    def search(self, text):
        self.browser.press("/", text)

    def close_details(self):
        self.browser.press(Keys.ESCAPE)
