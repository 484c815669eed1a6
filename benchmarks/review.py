"""The touchscreen in Chromium, with an hour's procedure and 10,000 stored ones.

python -m benchmarks.review
"""

import statistics
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from endoscore.edge.live.locks import hold
from endoscore.edge.live.shared import Shared
from endoscore.edge.live.status import Status
from endoscore.edge.programs.registry import open_bundle
from endoscore.edge.store.procedures import Store
from endoscore.engines.bundle import Bundle
from tests.browsing import chromium, serving, touchscreen
from tests.cases import SCRIPT, store_procedure

STORED = 10_000
# From the click to the new page being in place.
TIME_A_TAP = """key => new Promise(done => {
    const started = performance.now();
    const observer = new MutationObserver(() => done(performance.now() - started));
    observer.observe(document.body, {childList: true});
    key.click();
})"""


def fill(store: Store, bundle: Bundle) -> int:
    with store.transaction():
        for number in range(STORED):
            procedure = store_procedure(store, bundle, [])
            values = str(number), f"{number} test patient", "signed" if number % 50 else "open"
            query = "UPDATE procedures SET patient_number = ?, search = ?, review = ? WHERE id = ?"
            store.rows(query, *values, procedure)
    return store_procedure(store, bundle, SCRIPT * 52, fps=60)


def main() -> None:
    with TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
        hour = fill(store, open_bundle())
        store.rows("UPDATE procedures SET state = 'recording', summary = NULL WHERE id = ?", hour)
        Shared.open(store.data).status = Status("recording", procedure=hour)
        with (
            hold(store.data, "scorer"),
            serving(store.data) as address,
            chromium() as browser,
            touchscreen(browser, address, (1920, 1080)) as page,
        ):
            page.goto("/")
            page.wait_for_timeout(1000)
            started = time.perf_counter()
            summary = store.end(hour, "finished")  # what the scorer does on a stop
            page.wait_for_selector("#shown img")
            page.wait_for_function("() => document.querySelector('#shown img').complete")
            print(f"stop to review, {summary.frames} frames: {time.perf_counter() - started:.2f} s")

            taps = []
            for place in range(4):
                taps.append(page.locator(".strip a").nth(place).evaluate(TIME_A_TAP))
                for name in ("1", "Journal", "Exclude stretch"):
                    key = page.locator(".beside").get_by_role("button", name=name, exact=True)
                    taps.append(key.evaluate(TIME_A_TAP))
            taps.append(page.get_by_role("button", name="All healthy").evaluate(TIME_A_TAP))
            print(f"a tap: median {statistics.median(taps):.0f} ms, slowest {max(taps):.0f} ms")

            for query in ("", "?words=9876", "?words=patient", "?page=400"):
                times = []
                for _ in range(7):
                    page.goto(f"/history{query}")
                    times.append(
                        page.evaluate(
                            "performance.getEntriesByType('navigation')[0].domInteractive"
                        )
                    )
                print(f"/history{query}: {statistics.median(times):.0f} ms")


if __name__ == "__main__":
    main()
