"""How long the labelling app keeps a person waiting: for the first row, and for the next.

    python benchmarks/app.py [--encoder NAME]

The first row is of 50,000 texts, each two of HWU64's requests, with the encoder downloaded and no feature cached. The
next row is timed from the key to the frame after it, among 100,000 made-up rows with 1,000 labels, at four keys a
second, so that a refit is always due. It needs Playwright, and Chromium on the PATH.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from pools import intents

import shotcast

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
ROW = "#text:not(.empty)"
# A task that is queued in an animation frame runs once that frame is painted.
TIMER = """() => {
  const text = document.getElementById("text"), frame = () => new Promise(requestAnimationFrame);
  addEventListener("keydown", event => {
    const before = text.textContent, stale = Boolean(document.getElementById("stale").textContent);
    window.timing = (async () => {
      do await frame(); while (text.textContent === before || text.className === "empty");
      await new Promise(resolve => setTimeout(resolve));
      return [performance.now() - event.timeStamp, stale];
    })();
  }, true);
}"""


@contextmanager
def app(folder, *words):
    command = [sys.executable, "-m", "shotcast", "label", *words, "--port", "0", "--no-browser"]
    environment = os.environ | {"SHOTCAST_CACHE": str(folder / "cache")}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def first_row(tab, folder, encoder):
    texts, rng = intents("hwu64", "train")[0], np.random.default_rng(0)
    pairs = rng.integers(len(texts), size=(50_000, 2))
    (folder / "pile.txt").write_text("\n".join(f"{texts[a]} and {texts[b]}" for a, b in pairs), encoding="utf-8")
    warm = f"import shotcast; shotcast.embed(['a', 'b'], encoder={encoder!r}, cache=False)"
    subprocess.run([sys.executable, "-c", warm], check=True, capture_output=True)
    start = time.perf_counter()
    with app(folder, "pile.txt", "--encoder", encoder) as address:
        tab.goto(address)
        tab.wait_for_selector(ROW, timeout=120_000)
        print(f"The first of 50,000 texts, through {encoder}: {time.perf_counter() - start:.1f} s")


def next_row(tab, folder, keys=200):
    rng = np.random.default_rng(0)
    classes = rng.integers(10, size=100_000)
    features = (rng.normal(size=(10, 384))[classes] + 5 * rng.normal(size=(100_000, 384))).astype(np.float32)
    project = shotcast.Project(folder / "large", target=0.9)
    project.add(features)
    for _ in range(4):
        for item in project.next(250):
            project.label(item.id, str(classes[item.id]))
    with app(folder, "large") as address:
        tab.goto(address)
        tab.wait_for_selector(ROW, timeout=120_000)
        tab.evaluate(TIMER)
        timings = []
        for _ in range(keys):
            tab.keyboard.press(str(classes[int(tab.text_content(ROW).split()[1])]))
            timings.append(tab.evaluate("timing"))
            time.sleep(0.25)
        tab.wait_for_selector("#saved:text('All saved')")
    assert len(project.labels()) == 1000 + keys
    waits, stale = np.transpose(timings)
    median, slow = np.percentile(waits, [50, 95])
    print(f"The next of 100,000 rows: median {median:.0f} ms, 95th percentile {slow:.0f} ms, most {waits.max():.0f} ms")
    print(f"A refit was running or due at {stale.mean():.0%} of the {keys} keys.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    encoder = parser.parse_args().encoder
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        with browser.new_page() as tab:
            first_row(tab, Path(folder), encoder)
        with browser.new_page() as tab:
            next_row(tab, Path(folder))


if __name__ == "__main__":
    main()
