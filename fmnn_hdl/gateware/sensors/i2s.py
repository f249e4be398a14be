"""An I²S receiver for a microphone such as the INMP441, ICS-43434 or SPH0645."""

import math

from amaranth.hdl import Cat, Module, Mux, Signal, Value, ValueLike, signed
from amaranth.lib.wiring import In, Out

from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.parts.counters import strobe_at
from fmnn_hdl.gateware.pulse import delayed, kept
from fmnn_hdl.gateware.sensors.reader import SAMPLE_BITS, Health, Reader

FRAME_CLOCKS, WORD_BITS = 64, 24
CHANNELS = ("pcm", "sound")
FINER_BITS = 5  # that `sound` has below `pcm`: speech then spans 1,300 counts, and not 41
FLAT_SAMPLES = 8
OFFSET_SAMPLES = 512  # on one side: longer than half a period of any sound that it hears
_OFF_CENTRE_BITS = 12  # of `sound`: an eighth of its range
_OFFSET_STEP_BITS = 10
_FEWEST_CLOCKS = 4  # in a period of SCK
_SHORTEST_SECONDS = 312e-9  # an INMP441's least period of SCK


def fastest_rate(clock_hz: int) -> float:
    """A period of SCK is a whole number of clocks, and even the shortest must be long enough."""
    clocks = max(_FEWEST_CLOCKS, math.ceil(_SHORTEST_SECONDS * clock_hz))
    return clock_hz / (clocks * FRAME_CLOCKS)


class I2sReader(Reader):
    """Clocks a microphone, and gives 16 of the 24 bits in its left channel.

    A microphone's own noise keeps its low bits moving. After `FLAT_SAMPLES` words of all ones it
    is missing, if the pin is pulled up; after as many of all zeros it is stalled, or still waking.
    Its other members are those of `Reader`.

    Parameters
    ----------
    rate_hz : float
    clock_hz : int
        It need not be a multiple of the rate: the edges of SCK then vary by one clock.
    channel : "sound" or "pcm"
        `pcm` is the upper 16 bits. `sound` is 32 times as sensitive, and saturates. An SPH0645's
        constant offset would saturate it, so an offset is taken away once `OFFSET_SAMPLES` in a
        row lie far off centre on one side. Each change of that offset is a gap.

    Members
    -------
    i2s_sck, i2s_ws : Out(1)
    i2s_sd : In(1)
    """

    def __init__(self, *, rate_hz: float, clock_hz: int, channel: str = "sound") -> None:
        if (fastest := fastest_rate(clock_hz)) < rate_hz:
            raise UserError(
                f"With a clock of {clock_hz / 1e6:g} MHz, I²S carries {int(fastest):,} samples a "
                f"second, and not {rate_hz:,g}. Use another clock or a lower sample rate."
            )
        self._edges_per_clock = 2 * FRAME_CLOCKS * rate_hz / clock_hz
        self._finer = FINER_BITS if channel == "sound" else 0
        super().__init__(channels=1, i2s_sck=Out(1), i2s_ws=Out(1), i2s_sd=In(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        edge = strobe_at(m, self._edges_per_clock, name="edge")
        edges = Signal(range(2 * FRAME_CLOCKS))
        m.d.sync += edges.eq(edges + edge)
        m.d.comb += [self.i2s_sck.eq(edges[0]), self.i2s_ws.eq(edges[-1])]

        # SD changes after SCK falls, or on an SPH0645 after it rises. Both hold it until the next
        # rise, so it is read just before that. A word starts one bit after WS.
        place, rising = edges[1:], edge & ~edges[0]
        read = delayed(m, self.i2s_sd, name="read")

        def during(first: int, last: int, name: str) -> Signal:
            return delayed(m, rising & place.matches(*range(first, last + 1)), name=name)

        lively, flat = Signal(), Signal(range(FLAT_SAMPLES + 1), init=1)
        word = Signal(signed(SAMPLE_BITS + self._finer), reset_less=True)
        with m.If(during(1, len(word), "shifting")):
            m.d.sync += word.eq(Cat(read, word))
        recentred = self._give_value(m, word)
        before = kept(m, read, during(1, WORD_BITS, "reading"), name="before")
        with m.If(during(2, WORD_BITS, "comparing") & (read != before)):
            m.d.sync += lively.eq(1)

        # A word is confirmed by the next, since the microphone may have gone in the middle of it.
        judging = during(WORD_BITS + 1, WORD_BITS + 1, "judging")
        m.d.comb += self.valid.eq(during(WORD_BITS + 2, WORD_BITS + 2, "ending"))
        # Likewise, the first word of one that has just come may lack its start.
        working = self.health == Health.WORKING
        m.d.sync += [
            self.confirm.eq(judging & lively & (working | (flat == 0))),
            self.retry.eq(self.valid & (flat[-1] | ~working | recentred)),
        ]
        with m.If(judging):
            m.d.sync += [lively.eq(0), flat.eq(Mux(lively, 0, flat + ~flat[-1]))]
        with m.If(self.confirm):
            m.d.sync += self.health.eq(Health.WORKING)
        with m.If(self.retry & flat[-1]):
            m.d.sync += self.health.eq(Mux(before, Health.MISSING, Health.STALLED))
        return m

    def _give_value(self, m: Module, word: Signal) -> ValueLike:
        """Drive `value`. Returns whether this sample changes the offset."""
        if not self._finer:
            m.d.comb += self.value.eq(word)
            return 0
        steps = word[_OFFSET_STEP_BITS:].as_signed()
        offset, excess = Signal.like(steps), Signal(signed(len(steps) + 1), reset_less=True)
        m.d.sync += excess.eq(steps - offset)
        centred, negative = Cat(word[:_OFFSET_STEP_BITS], excess), excess[-1]

        def exceeds(bits: int) -> Value:
            return centred[bits:].any() & ~centred[bits:].all()

        limit = Cat((~negative).replicate(SAMPLE_BITS - 1), negative)
        m.d.sync += self.value.eq(Mux(exceeds(SAMPLE_BITS - 1), limit, centred))

        run, side = Signal(range(OFFSET_SAMPLES + 1)), Signal()
        with m.If(self.valid):
            goes_on = exceeds(_OFF_CENTRE_BITS) & (negative == side) & ~run[-1]
            m.d.sync += [run.eq(Mux(goes_on, run + 1, 0)), side.eq(negative)]
            with m.If(run[-1]):
                m.d.sync += offset.eq(steps)
        return run[-1]
