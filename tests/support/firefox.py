"""Headless Firefox, driven over WebDriver BiDi. Playwright can drive only a build of its own."""

import json
import shutil
import subprocess
from base64 import b64decode
from contextlib import contextmanager
from itertools import count

import pytest
from support.studies import wait_for

OFFLINE = {"network.dns.disabled": True, "network.connectivity-service.enabled": False}
KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c", "ArrowRight": "\ue014"}


class FirefoxPage:
    """The few methods of a Playwright page that the tests use in both browsers."""

    def __init__(self, socket):
        self.socket, self.ids, self.keyboard = socket, count(), self
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.browse("setViewport", viewport={"width": 1366, "height": 900})

    def call(self, method, **params):
        number = next(self.ids)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(timeout=60))).get("id") != number:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]

    def browse(self, command, **params):
        return self.call(f"browsingContext.{command}", context=self.context, **params)

    def goto(self, url):
        self.browse("navigate", url=url, wait="complete")

    def reload(self):
        self.browse("reload", wait="complete")

    def go_back(self):
        self.browse("traverseHistory", delta=-1)

    def go_forward(self):
        self.browse("traverseHistory", delta=1)

    def pdf(self, format):
        width, height = {"A4": (21.0, 29.7)}[format]
        return b64decode(self.browse("print", page={"width": width, "height": height})["data"])

    def evaluate(self, expression):
        reply = self.call(
            "script.evaluate",
            expression=f"JSON.stringify(({expression}) ?? null)",
            target={"context": self.context},
            awaitPromise=False,
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def focus(self, selector):
        self.evaluate(f"document.querySelector({selector!r}).focus()")

    def click(self, selector):
        element = f"document.querySelector({selector!r})"
        self.evaluate(f"{element}.scrollIntoView({{block: 'center'}})")
        box = self.evaluate(f"{element}.getBoundingClientRect()")
        x, y = round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.act("pointer", [{"type": "pointerMove", "x": x, "y": y}, *presses])

    def press(self, key):
        value = KEYS.get(key, key)
        self.act("key", [{"type": kind, "value": value} for kind in ("keyDown", "keyUp")])

    def act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.call("input.performActions", context=self.context, actions=[source])


@contextmanager
def firefox_page(profile):
    """A blank page. The calling test is skipped if Debian's Firefox is not installed."""
    program = shutil.which("firefox-esr")
    if program is None:
        pytest.skip("there is no `firefox-esr` on PATH")
    client = pytest.importorskip("websockets.sync.client")
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in OFFLINE.items())
    (profile / "user.js").write_text("".join(lines))
    options = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, *options], **quiet) as process:
        try:
            announced = profile / "WebDriverBiDiServer.json"
            port = json.loads(wait_for(lambda: announced.exists() and announced.read_text(), 60))
            address = f"ws://127.0.0.1:{port['ws_port']}/session"
            with client.connect(address, max_size=None, proxy=None) as socket:
                yield FirefoxPage(socket)
        finally:
            process.terminate()
