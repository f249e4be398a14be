"""Learning with no host."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import Out

from fmnn_hdl.gateware.commands import Core, Op, Run
from fmnn_hdl.gateware.parts.adders import reached, stepped, stepped_or_loaded
from fmnn_hdl.gateware.parts.checks import check_at_least
from fmnn_hdl.gateware.parts.states import OneHotStates
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.gateware.trainer.order import Shuffler, times
from fmnn_hdl.gateware.trainer.store import READ_LATENCY, Store
from fmnn_hdl.spec import MAX_STAGE

_OWN = (Op.REWIND, Op.SEED, Op.STORE, Op.ROWS, Op.LENGTH, Op.TRAIN, Op.STATUS, Op.STOP)


class Trainer(Core):
    """A core that holds samples, shuffles them, presents them and anneals the rate.

    It carries out STORE, ROWS, LENGTH, TRAIN, STATUS and STOP, and hands every command on. The
    order of the rows goes on from one TRAIN to the next, until a SEED.

    `core` needs a `spec`. Once ready, it must take a whole row without a pause, as a `PulseCore`
    does. `store` holds the rows, and may be a `BlockStore`.

    Members
    -------
    stages : Out(4)
        Stages left to run; 0 when idle.
    """

    def __init__(self, core: Core, *, store: Store) -> None:
        check_at_least("the size of a store for this network's rows", store.size, core.spec.columns)
        self.spec, self._core, self._store = core.spec, core, store
        self.capacity = store.size // self.spec.columns
        self._training = Signal(init=1, name="training")
        self._idle = core.commands.ready & ~core.commands.valid
        super().__init__(stages=Out(4))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        m.submodules.store = store = self._store
        m.submodules.shuffler = shuffler = Shuffler(capacity=self.capacity)
        given, sent = self.commands.payload, core.commands
        training, idle = self._training, self._idle

        # No `Forwarder` will do: this takes commands while its core is busy, and sends a row
        # without a pause. A command is decoded while it waits, and carried out as it is taken.
        taking, answering = Signal(), Signal()
        acceptable = Mux(training, given.op.matches(Op.STATUS, Op.STOP), idle)
        take = self.commands.valid & ~taking & ~answering & acceptable
        taken = {op: taking & delayed(m, given.op == op, name=op.name.lower()) for op in _OWN}
        quiet = Signal()  # a register, since the stage outside hangs much logic on `ready`
        m.d.sync += [quiet.eq(~taking & ~answering & (training | idle)), taking.eq(take)]
        m.d.comb += self.commands.ready.eq(Mux(self.commands.valid, taking, quiet))

        status = Signal.like(self.stages, reset_less=True, name="status")
        m.d.sync += answering.eq(taken[Op.STATUS] | answering & ~self.answers.ready)
        with m.If(taken[Op.STATUS]):
            m.d.sync += status.eq(self.stages)
        m.d.comb += [
            self.answers.valid.eq(core.answers.valid | answering),
            self.answers.payload.eq(Mux(answering, status, core.answers.payload)),
            core.answers.ready.eq(self.answers.ready),
            shuffler.data.eq(given.data),
            shuffler.set_rows.eq(taken[Op.ROWS]),
            shuffler.restart.eq(taken[Op.SEED]),
            store.write.eq(taken[Op.STORE]),
            store.write_data.eq(given.data),
        ]

        found, fetching = self._fetch(m, shuffler, rewind=taken[Op.REWIND])
        has_byte = delayed(m, fetching, READ_LATENCY, name="has_byte")
        ending = delayed(m, has_byte, name="had_byte") & ~has_byte
        run = self._schedule(m, taken, found, shuffler.next, ending)
        data = Signal.like(given.data, reset_less=True, name="data")
        own_op = Mux(has_byte, Op.VALUE, Mux(run.scoring, Op.JUDGE, Op.LEARN))
        m.d.sync += [
            sent.valid.eq(take & ~training | has_byte | ending),
            sent.payload.op.eq(Mux(training, own_op, given.op)),
            data.eq(given.data),
        ]
        m.d.comb += [sent.payload.data.eq(data), self.stages.eq(run.stages)]
        with m.If(training):
            m.d.sync += data[:8].eq(store.read_data)
        with m.If(training & ~has_byte):
            m.d.sync += data[: len(run.rate)].eq(run.rate)
        return m

    def _fetch(self, m: Module, shuffler: Shuffler, *, rewind: Value) -> tuple[Value, Value]:
        """Address the store. Returns whether a row can begin, and whether one is being read."""
        store, columns = self._store, self.spec.columns
        # Byte n lies at address n * stride. Where the store allows, the stride is the inverse of
        # the odd factor of `columns`. A row's first address then needs only a shift.
        odd = columns // (columns & -columns) if store.takes_any_order else 1
        stride = pow(odd, -1, 1 << len(store.addr))
        start, clocks = times(m, shuffler.row, columns // odd, len(store.addr))
        found = shuffler.found & delayed(m, shuffler.found, clocks - 2, clear=~shuffler.found)

        fetching, column = Signal(), Signal(range(columns), reset_less=True)
        goes_on = shuffler.next | fetching & ~reached(column, columns - 1)
        m.d.sync += [fetching.eq(goes_on), column.eq(Mux(fetching, column + 1, 0))]
        step = delayed(m, goes_on | store.write, name="step")
        seeking = delayed(m, self._training & ~goes_on, name="seeking")  # it follows `start`
        # As in `stepped_or_loaded`, each bit of the addend also tells its cell when to load.
        addend = Cat(step if stride >> bit & 1 else seeking for bit in range(len(store.addr)))
        loading = addend ^ stride
        with m.If(step | seeking):
            m.d.sync += store.addr.eq(start & loading | store.addr + addend & ~loading)
        with m.If(rewind):
            m.d.sync += store.addr.eq(0)
        return found, fetching

    def _schedule(
        self, m: Module, taken: dict[Op, Value], found: Value, present: Signal, presented: Value
    ) -> Run:
        """Strobe `present` for each row that is `found`. Returns what is left of the run."""
        data, training = self.commands.payload.data, self._training
        run, stopping, opening = Signal(Run), Signal(), Signal()
        m.d.sync += stopping.eq(taken[Op.STOP] | stopping & training)
        over = delayed(m, stopping | (run.stages == 0), name="over")

        length = Signal(range(MAX_STAGE), reset_less=True)
        with m.If(taken[Op.LENGTH]):
            m.d.sync += length.eq(Cat(data, length))
        # Two short counters run up from the length's complement; each carries a clock later.
        half = len(length) // 2
        low, high = (Signal(half + 1, reset_less=True, name=name) for name in ("low", "high"))
        m.d.sync += [
            low.eq(stepped_or_loaded(low[:half], present, opening, ~length[:half])),
            high.eq(stepped_or_loaded(high, low[half], opening, ~length[half:])),
        ]

        states = OneHotStates(m)
        with states.during("IDLE"):
            m.d.comb += training.eq(0)
            m.d.sync += run.eq(Mux(taken[Op.TRAIN], data, 0))
            states.go("OPEN", when=taken[Op.TRAIN])
        states.steps(OPEN=[opening], then="CHOOSE")
        with states.during("CHOOSE"):
            states.go("PRESENT", when=found & self._idle)
            states.go("HALVE", when=high[half])  # in time, from the third clock after `present`
            states.go("END", when=over)
        states.steps(PRESENT=[present], then="SEND")
        with states.during("SEND"):
            states.go("CHOOSE", when=presented)
        with states.during("HALVE", then="OPEN"):
            m.d.sync += [run.rate.eq(stepped(run.rate)), run.stages.eq(~stepped(~run.stages))]
        with states.during("END"):
            states.go("IDLE", when=self._idle)
        return run
