"""Tests of the driver's arithmetic and of the page that it writes, on peers with fixed figures."""

import collections
import contextlib
import io
import os
import re
import unittest
from unittest import mock
from xml.etree import ElementTree

import fast_paths
import run
from driver import chart, http_load, page, peers, results, rows, table
from driver.process import Absent, Failed, TooSlow, output_of


class FixedPeer:
    def __init__(self, answer):
        self.answer = answer
        self.runs = []

    def can_run(self, _):
        return True

    def measure(self, asked, is_default, limit):
        self.runs.append(asked)
        if isinstance(self.answer, Exception):
            raise self.answer
        value = self.answer(asked) if callable(self.answer) else self.answer
        return collections.defaultdict(lambda: value, connections=500)


def measure(keys, rounds=3, seconds=60, **answers):
    """A report on the rows with these keys, or on all."""
    fixed = {name: answer if isinstance(answer, FixedPeer) else FixedPeer(answer)
             for name, answer in answers.items()}
    session = results.Session(fixed, default_procs=2, scale=1, limit=1)
    cases = [(row, results.DEFAULT) for row in (rows.choose(keys) if keys else rows.ROWS)]
    with contextlib.redirect_stderr(io.StringIO()):
        session.run_all(cases, rounds, seconds)
    return {"machine": "<a & b>", "procs": "2", "scale": 1, "absent": {},
            "peers": dict.fromkeys(fixed, "1.0"), "rows": [session.result(*case) for case in cases]}


def lead(key, **answers):
    return table.lead(measure([key], **answers)["rows"][0]["peers"]["go"])


def in_turn(*samples):
    remaining = iter(samples)
    return lambda _: next(remaining)


class Samples(unittest.TestCase):
    def test_times_and_rates_are_compared_the_right_way_round(self):
        self.assertEqual(lead("spawn", goro=100, go=300), "3.00x")
        self.assertEqual(lead("memory-parked", goro=5000, go=2500), "**0.50x**")
        self.assertEqual(lead("http-100-rate", goro=150, go=100), "1.50x")
        self.assertEqual(lead("http-100-rate", goro=100, go=200), "**0.50x**")

    def test_a_difference_within_the_spread_is_a_tie(self):
        self.assertEqual(lead("pool", goro=in_turn(80, 100, 120), go=90), "~0.90x")
        self.assertEqual(lead("pool", goro=in_turn(95, 100, 105), go=90), "**0.90x**")

    def test_speed_up_divides_one_p_by_two(self):
        report = measure(["sort-speedup"], goro=lambda asked: 100 / asked.procs)
        self.assertEqual(report["rows"][0]["peers"]["goro"]["median"], 2)

    def test_what_was_not_measured_has_no_lead(self):
        self.assertEqual(lead("spawn", goro=1, go=Failed()), "-")
        self.assertEqual(lead("spawn", goro=Failed(), go=1), "-")
        self.assertEqual(lead("trees", goro=0, go=1), "-")

    def test_rows_share_a_process_and_a_slow_peer_runs_once(self):
        goro, go = FixedPeer(1), FixedPeer(TooSlow("over 1 s"))
        report = measure(["park", "memory-parked"], goro=goro, go=go)
        self.assertEqual((len(goro.runs), len(go.runs)), (3, 1))
        self.assertIn("over 1 s", table.text(report))

    def test_a_row_has_its_own_peers_and_rounds(self):
        goro, tokio = FixedPeer(1), FixedPeer(1)
        measure(["pool", "yield"], rounds=None, goro=goro, tokio=tokio)
        self.assertEqual(collections.Counter(asked.workload for asked in goro.runs),
                         {"pool": 5, "yield": 3})
        self.assertEqual([asked.workload for asked in tokio.runs], ["yield"] * 3)

    def test_rounds_that_do_not_fit_are_left_out(self):
        for seconds, rounds in ((5, 1), (35, 3), (60, 4)):
            goro = FixedPeer(1)
            with mock.patch("time.monotonic", lambda goro=goro: 10 * len(goro.runs)):
                measure(["pool"], rounds=4, seconds=seconds, goro=goro)
            self.assertEqual(len(goro.runs), rounds)

    def test_amending_replaces_only_the_rows_measured_again(self):
        report = results.amended(measure(["stages", "pool"], goro=1), measure(["stages"], goro=2))
        self.assertEqual([(row["key"], row["peers"]["goro"]["median"]) for row in report["rows"]],
                         [("stages", 2), ("pool", 1)])


class Page(unittest.TestCase):
    def test_a_row_shows_its_units_spread_and_lead(self):
        report = measure(["pool"], goro=in_turn(900, 1000, 1300), go=4500)
        self.assertIn("| 1.00 µs ±20% | 4.50 µs ±0% | 4.50x |", page.block(report, "work"))

    def test_the_docs_hold_every_block_once(self):
        texts = [path.read_text() for path in run.PAGES]
        page.check(texts)
        self.assertRaises(ValueError, page.check, texts[1:])
        self.assertRaises(ValueError, page.check, texts * 2)

    def test_every_row_stands_once_whether_goro_wins_or_loses(self):
        text = "".join(path.read_text() for path in run.PAGES)
        for go in (50, 200):
            filled = page.filled(text, measure(None, goro=100, go=go))
            cells = re.findall(r"\| 100(?: ns| ns CPU| µs| B|/s|%|) ±0% \||\| 1\.00x ±0% \|"
                               r"(?: -| 1\.00x)", filled)
            self.assertEqual(len(cells), sum(row.section != "sweep" for row in rows.ROWS))
            self.assertIn("each of 500 idle HTTP", filled)

    def test_filling_leaves_nothing_of_the_last_run(self):
        text, report = run.PAGE.read_text(), measure(None, goro=100, go=200)
        stale = page.filled(text, measure(None, goro=7, go=3))
        self.assertEqual(page.filled(stale, report), page.filled(text, report))

    def test_every_loss_is_named(self):
        report = measure(["pool", "park", "yield", "tcp-1-1p"], goro=100, tokio=10, epoll=10,
                         go=lambda asked: 50 if asked.workload in ("pool", "park") else 200)
        losses = page.block(report, "losses")
        self.assertIn("park, each (Tokio: 10.0 ns ±0%) | 100 ns ±0% | 50.0 ns ±0% |", losses)
        self.assertIn("- **Go.** Worker pool", losses)
        self.assertIn("- **Tokio.** 100 goroutines yield", losses)
        self.assertNotIn("TCP", losses)

    def test_the_summary_gives_both_ranges_with_their_losses(self):
        speeds = {"pool": 80, "stages": 190, "yield": 2000, "select": 300}
        report = measure(list(speeds), goro=100, go=lambda asked: speeds[asked.workload])
        self.assertRegex(page.block(report, "summary"), r"0\.80 to 1\.9 times .* 3\.0 to 20 times")

    def test_the_chart_draws_a_loss_below_a_win(self):
        report = measure(["sweep-pool-100", "sweep-pool-300"], goro=100,
                         go=lambda asked: 300 if asked.work == 100 else 50)
        win, loss = ElementTree.fromstring(chart.svg(report)).iterfind(".//{*}circle")
        self.assertLess(float(win.get("cx")), float(loss.get("cx")))
        self.assertLess(float(win.get("cy")), float(loss.get("cy")))


class Programs(unittest.TestCase):
    def test_every_row_has_a_workload_and_a_key_of_its_own(self):
        workloads = {*http_load.WORKLOADS, *peers.TREES,
                     *output_of([os.environ["BENCH_GORO"], "--list"]).split()}
        used = {row.run.workload for row in rows.ROWS} | set(fast_paths.PATHS.values())
        self.assertEqual(used, workloads)
        self.assertEqual(len(rows.BY_KEY), len(rows.ROWS))

    def test_status_77_means_absent(self):
        self.assertRaises(Absent, output_of, ["sh", "-c", "exit 77"])
        self.assertRaises(Failed, output_of, ["sh", "-c", "exit 1"])

    def test_a_callee_is_counted_once(self):
        counts = fast_paths.read_profile(
            "events: Ir Ge\nfn=outer'2\n7 10\ncfn=sched_lock\ncalls=3 20\n8 60 3\n9 5\n"
            "fn=sched_lock.part.0\n20 60 3\n")
        self.assertEqual(fast_paths.total(counts, "Ir"), 75)
        self.assertEqual((counts["Ge", "sched_lock"], counts["calls", "sched_lock"]), (3, 3))


if __name__ == "__main__":
    unittest.main()
