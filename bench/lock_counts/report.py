"""Runs lock_counts at each size, prints the table, and judges it. See docs/scaling.md."""

import json

from driver.peers import default_settings
from driver.process import Failed, output_of

PROCS = (2, 16, 128)
FEW, MANY = 0, 1000  # extra threads
# Above the loads' batches of 16 goroutines, and below the most Ps and each third of the threads.
LONGEST_LOOP = 64
# Timing decides how many spinners come and go for an event, so equal counts cannot be asked for.
# One more acquisition for every 32 threads is beyond this.
NOISE_FACTOR, NOISE_MARGIN = 3, 8


def measure(program, *arguments):
    """The counts of each event, by its name."""
    lines = output_of([program, *arguments], 300, env=default_settings()).splitlines()
    return {counts["event"]: counts for counts in map(json.loads, lines)}


def each(counts, what):
    return counts[what] / counts["events"]


def long_loops(program, events):
    for event, counts in events.items():
        if counts["longest_loop"] > LONGEST_LOOP:
            site = output_of(["addr2line", "-fps", "-e", program, hex(counts["loop_site"])])
            yield (f"{event}: a loop of {counts['longest_loop']} under the lock, "
                   f"taken in {site.strip()}")


def growth(few, many):
    for event, counts in many.items():
        before, after = each(few[event], "holds"), each(counts, "holds")
        if after > NOISE_FACTOR * before + NOISE_MARGIN:
            yield (f"{event}: {before:.1f} acquisitions become {after:.1f} "
                   f"with {MANY} more threads")


def print_table(title, runs, cell):
    columns = [f"{procs} Ps" + (f", +{threads:,} threads" if threads else "")
               for procs, threads in runs]
    print(f"| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for event in runs[PROCS[0], FEW]:
        print(f"| {event} | {' | '.join(cell(events[event]) for events in runs.values())} |")
    print()


def check(program):
    """Returns 1 if the use of the lock grows with Ps or threads."""
    runs = {(procs, threads): measure(program, procs, threads)
            for procs in PROCS for threads in (FEW, MANY)}
    print_table("Acquisitions (basic blocks) for each", runs,
                lambda counts: f"{each(counts, 'holds'):.2f} ({each(counts, 'blocks'):.0f})")
    longest = max(counts["longest_loop"] for events in runs.values() for counts in events.values())
    print(f"The longest loop under the lock: {longest}; the limit is {LONGEST_LOOP}.")

    faults = []
    for procs in PROCS:
        few, many = runs[procs, FEW], runs[procs, MANY]
        found = [*long_loops(program, few), *long_loops(program, many), *growth(few, many)]
        faults += [f"At {procs} Ps: {fault}" for fault in found]
    for fault in faults:
        print(fault)

    planted = measure(program, PROCS[-1], MANY, "planted")
    if not any(long_loops(program, planted)) or not any(growth(runs[PROCS[-1], FEW], planted)):
        raise Failed("the check has missed a planted fault")
    return int(bool(faults))
