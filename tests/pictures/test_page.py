"""The HTML page in headless Firefox, driven through geckodriver."""

import json
import os
import re
import shutil
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path

import pytest

import rodfem as rf

TITLE = '</script><img src=x onerror="window.broken = 1"> $x & "y"'
MEASURE = """
const slider = document.getElementById("time"), canvas = document.getElementById("view");
slider.value = Math.round(arguments[0] * slider.max);
slider.dispatchEvent(new Event("input"));
const data = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
let left = Infinity, right = 0;
for (let i = 0; i < data.length; i += 4) {
  if (data[i] < data[i + 1] + 60) continue;
  left = Math.min(left, (i / 4) % canvas.width);
  right = Math.max(right, (i / 4) % canvas.width);
}
return [left, right, document.getElementById("caption").textContent];
"""


@pytest.fixture
def browser(tmp_path):
    """A function that sends a WebDriver command."""
    driver, firefox = shutil.which("geckodriver"), shutil.which("firefox")
    if not (driver and firefox):
        pytest.skip("needs firefox and geckodriver, which environment.yml lists")
    # conda's Firefox does not find the GTK beside it.
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(Path(firefox).parents[1] / "lib"),
        "HOME": str(tmp_path),
    }
    command = [driver, "--port", "0", "--websocket-port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        port = int(re.search(r":(\d+)\s*$", process.stdout.readline())[1])

        def send(path, body, method="POST"):
            connection = HTTPConnection("127.0.0.1", port, timeout=90)
            connection.request(method, path, json.dumps(body), {"Content-Type": "application/json"})
            response = connection.getresponse()
            value = json.load(response)["value"]
            connection.close()
            assert response.status == 200, value
            return value

        options = {"moz:firefoxOptions": {"args": ["-headless"], "binary": str(Path(firefox).resolve())}}
        try:
            session = "/session/" + send("/session", {"capabilities": {"alwaysMatch": options}})["sessionId"]
            yield lambda path, method="POST", **body: send(f"{session}/{path}", body, method)
            send(session, {}, "DELETE")
        finally:
            process.terminate()
            process.wait(30)


def test_the_page_plays_slides_and_shows_text_as_text(throw, tmp_path, browser):
    def run(script, *args):
        return browser("execute/sync", script=script, args=args)

    path = rf.render(
        throw, tmp_path / "a.html", title=TITLE, color="red", camera="top", follow=False, size=(480, 270)
    )
    browser("url", url=path.as_uri())
    assert run("return document.querySelector('h1').textContent") == TITLE
    assert run("return document.querySelectorAll('[src], [href]').length") == 0
    seen, deadline = set(), time.monotonic() + 20
    while len(seen) < 3 and time.monotonic() < deadline:
        seen.add(run("return document.getElementById('caption').textContent"))
    assert len(seen) == 3
    (left, right, first), (moved, _, last) = run(MEASURE, 0), run(MEASURE, 1)
    assert (first, last) == ("t = 0.00", "t = 1.00")
    assert (moved - left) / (right - left) == pytest.approx(2, rel=0.02)
