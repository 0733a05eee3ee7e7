"""Reads a trace strictly, and fails on anything that a viewer would have to guess at."""

import bisect
import collections
import dataclasses
import decimal
import json

PROCS, THREADS, REGIONS = 1, 2, 3


@dataclasses.dataclass
class Slice:
    track: str
    name: str
    start: decimal.Decimal
    end: decimal.Decimal
    args: dict


@dataclasses.dataclass
class Arrow:
    name: str
    source: Slice
    target: Slice


def refuse(constant):
    raise ValueError(f"{constant} is not JSON")


def without_duplicates(pairs):
    assert len(dict(pairs)) == len(pairs), pairs
    return dict(pairs)


class Trace:
    def __init__(self, data):
        self.events = json.loads(data.decode("utf-8"), parse_float=decimal.Decimal,
                                 parse_constant=refuse, object_pairs_hook=without_duplicates)
        self.track_names = {(e["pid"], e["tid"]): e["args"]["name"]
                            for e in self.phase("M") if e["name"] == "thread_name"}
        assert all(e["ts"] >= 0 and e["ph"] in "MBEXisfbeC" for e in self.events)
        self.slices = self.read_slices()
        self.arrows = self.read_arrows()
        self.regions = self.read_regions()
        self.marks = [Slice(self.track(e), e["name"], e["ts"], e["ts"], e["args"])
                      for e in self.phase("i")]
        self.dropped = self.phase("C")[-1]["args"]["total"]

    def phase(self, letters):
        return [e for e in self.events if e["ph"] in letters]

    def named(self, name):
        return [s for s in self.slices + self.marks + self.regions if s.name == name]

    def on(self, track):
        return sorted((s for s in self.slices if s.track == track), key=lambda s: s.start)

    def track(self, event):
        row = event["pid"], event["tid"]
        if event["pid"] == THREADS and row not in self.track_names:
            return f"thread {event['tid']}"
        return self.track_names[row]

    def read_slices(self):
        """A complete event (X) may lie inside another slice; nothing else may overlap."""
        slices, latest = [], {}
        for e in self.phase("BEX"):
            row = e["pid"], e["tid"]
            last = latest.get(row)
            if e["ph"] == "E":
                assert last and last.end is None and last.start <= e["ts"], e
                assert e["args"]["until"], e
                last.end = e["ts"]
                last.args.update(e["args"])
                continue
            end = e["ts"] + e["dur"] if e["ph"] == "X" else None
            slices.append(Slice(self.track(e), e["name"], e["ts"], end, dict(e.get("args", {}))))
            if e["ph"] == "B":
                assert not last or (last.end is not None and last.end <= e["ts"]), e
                latest[row] = slices[-1]
        inner = sorted((s for s in slices if s.name in ("stopped", "preemption pending")),
                       key=lambda s: (s.track, s.start, -s.end))
        for a, b in zip(inner, inner[1:]):
            assert a.track != b.track or b.start >= a.end or b.end <= a.end, (a, b)
        return slices

    def read_arrows(self):
        by_track = collections.defaultdict(list)
        for s in sorted(self.slices, key=lambda s: s.start):
            by_track[s.track].append(s)
        starts = {track: [s.start for s in slices] for track, slices in by_track.items()}

        def slice_at(event):
            track = self.track(event)
            found = by_track[track][bisect.bisect_right(starts[track], event["ts"]) - 1]
            assert found.start <= event["ts"] and (found.end is None or event["ts"] <= found.end)
            return found

        tails, heads = self.phase("s"), self.phase("f")
        assert len({e["id"] for e in tails}) == len(tails) == len(heads)
        arrows = []
        for tail, head in zip(tails, heads):
            assert tail["id"] == head["id"] and tail["ts"] <= head["ts"]
            arrows.append(Arrow(tail["name"], slice_at(tail), slice_at(head)))
            assert arrows[-1].target.start == head["ts"]
        return arrows

    def read_regions(self):
        regions = {}
        for e in self.phase("be"):
            number = e["id2"]["local"]
            if e["ph"] == "b":
                assert number not in regions
                regions[number] = Slice("regions", e["name"], e["ts"], None, dict(e["args"]))
            else:
                region = regions[number]
                assert region.end is None and region.name == e["name"] and region.start <= e["ts"]
                region.end = e["ts"]
                region.args.update(e["args"])
        return list(regions.values())
