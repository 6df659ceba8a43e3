"""Takes the README's picture from the demo, once its charts have filled.

python -m tests.browser.picture
"""

import re
import subprocess
import time
from pathlib import Path

from tests.support.browser import chromium
from tests.support.daemons import ROADSTEAD
from tests.support.programs import wait_until

PICTURE = Path(__file__).parents[2] / "docs/images/page.png"
WATCHED_SECONDS = 50


def main():
    command = [*ROADSTEAD, "demo", "--serve", "--port=0"]
    with chromium() as browser, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(found[0] for line in demo.stdout if (found := re.search(r"http://\S+", line)))
            browser.prefer("light")
            browser.open(url)
            time.sleep(WATCHED_SECONDS)
            wait_until(lambda: not browser.texts(".age time"), "every panel to be current")
            PICTURE.write_bytes(browser.screenshot())
        finally:
            demo.kill()


if __name__ == "__main__":
    main()
