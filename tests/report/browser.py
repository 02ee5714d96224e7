"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

TIMEOUT_SECONDS = 60


def find_chromium() -> str | None:
    names = ["chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


class Browser:
    """One tab. `problems` lists what its console has shown since the page was opened."""

    def __init__(self, program: str, profile: Path) -> None:
        flags = [
            "--headless",
            "--no-sandbox",  # there is none for root, nor in most containers
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--window-size=1280,1000",
            "--remote-debugging-pipe",
            f"--user-data-dir={profile}",
        ]
        # Chromium reads descriptor 3 and writes descriptor 4.
        redirect = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        self._process = subprocess.Popen(
            ["sh", "-c", redirect, "sh", program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._unread = b""
        self._call_count = 0
        self._session: dict[str, str] = {}
        self._is_loaded = False
        self.problems: list[Any] = []
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ["Page", "Runtime", "Log"]:
            self.call(f"{domain}.enable")

    def close(self) -> None:
        """Chromium ends when its pipe closes."""
        try:
            self._process.communicate(timeout=TIMEOUT_SECONDS)
        finally:
            self._process.kill()

    def _receive(self) -> Any:
        pipe = self._process.stdout
        assert pipe
        while b"\0" not in self._unread:
            assert select.select([pipe], [], [], TIMEOUT_SECONDS)[0], "Chromium does not answer"
            chunk = os.read(pipe.fileno(), 1 << 20)
            assert chunk, "Chromium has ended"
            self._unread += chunk
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        event = message.get("method")
        if event in ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"]:
            self.problems.append(message["params"])
        self._is_loaded |= event == "Page.loadEventFired"
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        assert self._process.stdin
        self._call_count += 1
        request = {"id": self._call_count, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._call_count:
            pass
        assert "result" in answer, answer
        return answer["result"]

    def open(self, path: str) -> None:
        self.problems.clear()
        self._is_loaded = False
        self.call("Page.navigate", url=Path(path).resolve().as_uri())
        while not self._is_loaded:
            self._receive()
        self.settle()

    def evaluate(self, script: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self) -> None:
        """Waits until what has been asked for is painted."""
        self.evaluate("new Promise(f => requestAnimationFrame(() => requestAnimationFrame(f)))")

    def each(self, selector: str, function: str) -> Any:
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map({function})"
        )

    def texts(self, selector: str) -> Any:
        return self.each(selector, "e => e.textContent")

    def point(self, selector: str, across: float = 0.5, down: float = 0.5) -> dict[str, float]:
        """Moves the mouse over the first match, to the given shares of its width and height."""
        box = self.evaluate(
            f"(e => (e.scrollIntoView({{block: 'center'}}), e.getBoundingClientRect().toJSON()))"
            f"(document.querySelector({json.dumps(selector)}))"
        )
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        self.settle()
        return place

    def click(self, selector: str, across: float = 0.5, down: float = 0.5) -> None:
        place = self.point(selector, across, down)
        for kind in ["mousePressed", "mouseReleased"]:
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)
        self.settle()

    def choose(self, selector: str, index: int) -> None:
        self.each(selector, f"e => {{ e.selectedIndex = {index}; e.onchange(); }}")
        self.settle()
