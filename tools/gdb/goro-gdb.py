"""Goroutines for gdb, in a live process or a core file. Load it with `source goro-gdb.py`.

It only reads memory, by the library's debugging information. A parked goroutine is shown by an
unwinder that makes its saved registers the caller of the selected thread's innermost frame, since
the registers of a core file cannot be set.
"""

import contextlib
import itertools
import json
import os
import struct

import gdb
import gdb.unwinder

CROSSING_REGISTERS = 144  # the most that arch/*/crossing.S saves below a frame record


def goro_symbol(name, source):
    """The program may have a static symbol of the same name."""
    symbols = gdb.lookup_static_symbols(name)
    for declared in symbols:
        if declared.symtab.filename.endswith(source):
            # GCC's link-time optimisation files a variable's address under another of goro's sources.
            tree = declared.symtab.filename[:-len(source)]
            for symbol in [declared, *symbols]:
                if symbol.symtab.filename.startswith(tree) and not symbol.value().is_optimized_out:
                    return symbol.value()
    raise gdb.GdbError("goro is not loaded yet, or was built without debugging information.")


def enum_names(member, source):
    """The enumeration that has this member, as {0: "dead", ...} for G_DEAD."""
    fields = goro_symbol(member, source).type.strip_typedefs().fields()
    return {field.enumval: field.name.partition("_")[2].lower() for field in fields}


class Runtime:
    """What is looked up once for each command."""

    def __init__(self):
        self.slabs = goro_symbol("pool", "core/goroutine_pool.c")["slabs"]
        self.wait_reasons = goro_symbol("wait_reason_names", "debug/common/wait_reason.c")
        self.states = enum_names("G_DEAD", "core/goroutine.c")
        self.machine_states = enum_names("M_DEAD", "sched/state/machine.c")
        self.state_mask = ~int(goro_symbol("G_TIMED", "core/goroutine.c"))
        self.system_flag = int(goro_symbol("G_SYSTEM", "debug/dump/snapshot.c"))
        self.code = range(*(int(gdb.parse_and_eval("(unsigned long)&own_code_" + end))
                            for end in ("begin", "end")))

    def goroutines(self):
        if not gdb.selected_thread():
            raise gdb.GdbError("There is no process or core file.")
        found = []
        slab = self.slabs
        while int(slab):
            for index in range(int(slab["used"])):
                record = slab["records"][index]
                state = self.states.get(int(record["state"]) & self.state_mask, "corrupt")
                if state not in ("dead", "idle") and not int(record["flags"]) & self.system_flag:
                    found.append(Goroutine(self, record, state))
            slab = slab["next"]
        return sorted(found, key=lambda goroutine: goroutine.id)

    def chosen(self, ids):
        if not all(word.isdigit() for word in ids):
            raise gdb.GdbError("A goroutine's id is a number; see `info goroutines`.")
        by_id = {goroutine.id: goroutine for goroutine in self.goroutines()}
        for word in ids:
            if int(word) not in by_id:
                raise gdb.GdbError(f"No goroutine {word}.")
        return [by_id[int(word)] for word in ids] if ids else list(by_id.values())


class Goroutine:
    def __init__(self, runtime, record, state):
        self.runtime = runtime
        self.record = record
        self.state = state
        self.id = int(record["id"])
        self.started = int(record["stack"]) != 0
        self.entry = int(record["entry"]["plain"])

    def quoted_name(self):
        extras = self.record["extras"]
        if not int(extras) or not int(extras["name"]):
            return ""
        return json.dumps(extras["name"].string("utf-8", "replace"))

    def status(self):
        if not self.started:
            return "not started"
        if self.state == "waiting":
            return self.runtime.wait_reasons[int(self.record["wait_reason"])].string()
        machine = self.record["m"]
        if self.state == "running" and int(machine):
            thread_state = self.runtime.machine_states.get(int(machine["state"]))
            if thread_state == "suspended":
                return "runnable"
            if int(machine["blocking"]):
                return "in a blocking call"
            if thread_state == "without_p":
                return "without a P"
        return self.state

    def saved_registers(self):
        """None unless it has left its thread."""
        frame = self.record["context"]["frame"]
        if not int(frame):
            return None
        frame = frame.dereference()
        sp = int(frame.address) + frame.type.sizeof
        if "aarch64" in gdb.selected_inferior().architecture().name():
            saved = {f"x{19 + i}": int(frame["x19_to_x28"][i]) for i in range(10)}
            return dict(saved, x29=int(frame["x29"]), x30=int(frame["x30"]), sp=sp,
                        pc=int(frame["x30"]))
        saved = {name: int(frame[name]) for name in ("rbx", "rbp", "r12", "r13", "r14", "r15")}
        return dict(saved, sp=sp, pc=int(frame["rip"]))

    def thread(self):
        if self.started and not int(self.record["context"]["frame"]):
            tid = int(self.record["m"]["tid"])
            for thread in gdb.selected_inferior().threads():
                if thread.ptid[1] == tid:
                    return thread
        return None

    def live_stacks(self):
        """The part in use of its own stack, and of each that a call or a generator has added."""
        stack, sp = self.record["stack"], int(self.record["context"]["frame"])
        while int(stack):
            low, top = int(stack["low"]), int(stack["top"])
            yield sp if low <= sp < top else low, top
            added = stack["added"]
            if not int(added):
                return
            stack, sp = added["outer"], int(added["link"]["caller"]) - CROSSING_REGISTERS

    def is_missing(self):
        """Whether its stack reads as zeros, as it does in a core file from plain gcore."""
        registers = self.saved_registers()
        return bool(registers) and registers["pc"] == 0

    def own_frame(self):
        """While it is selected: the innermost frame that is neither goro's nor a library's."""
        module = gdb.solib_name(self.entry)
        has_lines = gdb.find_pc_line(self.entry).symtab is not None
        with contextlib.suppress(gdb.error):  # a backtrace shows how far gdb gets, and why
            for frame in borrowed_stack.frames():
                if frame.pc() in self.runtime.code or gdb.solib_name(frame.pc()) != module:
                    continue
                if frame.find_sal().symtab or not has_lines:  # the vDSO is no library to gdb
                    return frame
        return None

    @contextlib.contextmanager
    def selected(self):
        registers, thread = self.saved_registers(), self.thread()
        if not registers and not thread:
            raise gdb.GdbError(f"Goroutine {self.id} is on a thread that gdb does not know.")
        if self.is_missing():
            raise gdb.GdbError(f"Goroutine {self.id}'s stack is missing. Is this a core file from "
                               "gcore? See `help goroutine-core`.")
        old_thread, old_level = gdb.selected_thread(), gdb.selected_frame().level()
        try:
            if thread:
                thread.switch()
            borrowed_stack.show(registers)
            yield
        finally:
            borrowed_stack.show(None)
            old_thread.switch()
            next(itertools.islice(borrowed_stack.frames(), old_level, None)).select()

    def place(self):
        if self.started:
            with contextlib.suppress(gdb.error, gdb.GdbError), self.selected():
                frame = self.own_frame()
                if frame:
                    return describe(frame.name(), frame.find_sal(), frame.pc())
        block = gdb.block_for_pc(self.entry)
        while block and block.superblock and not block.superblock.is_static:
            block = block.superblock
        name = block.function.print_name if block and block.function else None
        return "begins in " + describe(name, gdb.find_pc_line(self.entry), self.entry)


def describe(function, line, pc):
    where = f"{line.symtab.filename}:{line.line}" if line.symtab else f"{pc:#x}"
    return f"{function or '?'} at {where}"


class FrameId:
    def __init__(self, sp, pc):
        self.sp = sp
        self.pc = pc


class BorrowedStack(gdb.unwinder.Unwinder):
    """The unwinder, and the frame filter that hides the thread's own frame from backtraces."""

    priority = 1000

    def __init__(self):
        super().__init__("goro")
        self.registers = None
        self.innermost = None

    def show(self, registers):
        self.registers = None
        gdb.frame_filters.pop(self.name, None)  # any filter changes how gdb prints frames
        gdb.invalidate_cached_frames()
        if registers:
            gdb.frame_filters[self.name] = self
            self.innermost = self.position(gdb.newest_frame())
            self.registers = registers
            gdb.invalidate_cached_frames()

    @staticmethod
    def position(frame):
        return int(frame.read_register("sp")), int(frame.read_register("pc"))

    def is_the_threads(self, frame):
        return self.registers is not None and self.position(frame) == self.innermost

    def __call__(self, pending):
        if not self.is_the_threads(pending):
            return None

        def typed(name, number):
            return gdb.Value(number).cast(pending.read_register(name).type)

        # gdb takes a caller whose frame lies below its callee's for a corrupt stack.
        below = typed("sp", self.registers["sp"] - 16)
        caller = pending.create_unwind_info(FrameId(below, pending.read_register("pc")))
        for name, number in self.registers.items():
            caller.add_saved_register(name, typed(name, number))
        return caller

    def frames(self):
        frame = gdb.newest_frame()
        while frame:
            if not self.is_the_threads(frame):
                yield frame
            frame = frame.older()

    def filter(self, frames):
        return itertools.dropwhile(lambda frame: self.is_the_threads(frame.inferior_frame()), frames)


class InfoGoroutines(gdb.Command):
    """List the goroutines: id, gdb's thread number, state, name and innermost own frame.
Usage: info goroutines [ID]...
A * marks the one on the selected thread."""

    def __init__(self):
        super().__init__("info goroutines", gdb.COMMAND_STATUS, gdb.COMPLETE_NONE)

    def invoke(self, argument, from_tty):
        goroutines = Runtime().chosen(argument.split())
        row = "{:1} {:<7} {:<6} {:<18} {:<16} {}\n".format
        gdb.write(row("", "Id", "Thread", "State", "Name", "Frame"))
        for goroutine in goroutines:
            thread = goroutine.thread()
            gdb.write(row("*" if thread == gdb.selected_thread() else "", goroutine.id,
                          thread.num if thread else "", goroutine.status(),
                          goroutine.quoted_name(), goroutine.place()))


class InGoroutine(gdb.Command):
    """Run a command on a goroutine's stack, with its innermost own frame selected.
Usage: goroutine ID|all COMMAND
For example: goroutine 7 bt, goroutine 7 info locals, goroutine 7 frame apply level 9 print x.
The command must not resume the program."""

    def __init__(self):
        super().__init__("goroutine", gdb.COMMAND_STACK, gdb.COMPLETE_COMMAND)

    def invoke(self, argument, from_tty):
        words = argument.split(None, 1)
        if len(words) != 2:
            raise gdb.GdbError("Usage: goroutine ID|all COMMAND")
        every = words[0] == "all"
        for goroutine in Runtime().chosen([] if every else words[:1]):
            if every:
                title = f"Goroutine {goroutine.id} {goroutine.quoted_name()}".rstrip()
                gdb.write(f"\n{title} [{goroutine.status()}]:\n")
            try:
                self.run(goroutine, words[1])
            except (gdb.error, gdb.GdbError) as error:
                if not every:
                    raise gdb.GdbError(str(error)) from None
                gdb.write(f"{error}\n")

    @staticmethod
    def run(goroutine, command):
        if not goroutine.started:
            gdb.write(f"Goroutine {goroutine.id} has not started; it {goroutine.place()}.\n")
            return
        with goroutine.selected():
            (goroutine.own_frame() or next(borrowed_stack.frames())).select()
            gdb.execute(command)


class SaveCore(gdb.Command):
    """Save a core file that holds the goroutines' stacks.
Usage: goroutine-core FILE
Since Linux 6.13 goro's guard pages lie inside the mappings that hold stacks, and gdb's own gcore
gives up on a mapping at the first page that it cannot read. This runs gcore, then adds the stacks."""

    PAGE = 4096
    DEEPEST_SIGNAL_STACK = 256 << 10

    def __init__(self):
        super().__init__("goroutine-core", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)

    def invoke(self, argument, from_tty):
        if not argument:
            raise gdb.GdbError("Usage: goroutine-core FILE")
        stacks = list(self.live_stacks())
        try:
            gdb.execute("generate-core-file " + argument)
            with open(os.path.expanduser(argument), "r+b") as core:
                segments = list(self.segments(core))
                for start, end in stacks:
                    self.copy(core, segments, start, end)
        except (gdb.error, OSError) as error:
            raise gdb.GdbError(str(error)) from None
        gdb.write("Added the goroutines' stacks.\n")

    def live_stacks(self):
        for goroutine in Runtime().goroutines():
            yield from goroutine.live_stacks()
        selected = gdb.selected_thread()
        for thread in gdb.selected_inferior().threads():
            thread.switch()
            sp = int(gdb.newest_frame().read_register("sp"))
            yield sp, sp + self.DEEPEST_SIGNAL_STACK
        selected.switch()

    @staticmethod
    def segments(core):
        """The addresses and the offset of each PT_LOAD of a 64-bit little-endian ELF file."""
        table, entry_size, count = struct.unpack("<32xQ14xHH", core.read(58))
        core.seek(table)
        for _ in range(count):
            kind, offset, address, size = struct.unpack_from("<I4xQQ8xQ", core.read(entry_size))
            if kind == 1:
                yield range(address, address + size), offset

    def copy(self, core, segments, start, end):
        for addresses, offset in segments:
            if start in addresses:
                with contextlib.suppress(gdb.MemoryError):  # the next stack's guard
                    for page in range(start - start % self.PAGE, min(end, addresses.stop), self.PAGE):
                        core.seek(offset + page - addresses.start)
                        core.write(gdb.selected_inferior().read_memory(page, self.PAGE))


borrowed_stack = BorrowedStack()
gdb.unwinder.register_unwinder(None, borrowed_stack, replace=True)
InfoGoroutines()
InGoroutine()
SaveCore()
gdb.execute("handle SIGURG nostop noprint pass", to_string=True)
