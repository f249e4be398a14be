"""The small blocks of a board that runs with no host."""

import pytest
from amaranth.hdl import Module, Shape, Signal

from fmnn_hdl.gateware.commands import Core, ExtendedOp, Op, command
from fmnn_hdl.gateware.flash.core import SAVE
from fmnn_hdl.gateware.sensors.reader import Health
from fmnn_hdl.gateware.standalone.display import AnswerForm, Display
from fmnn_hdl.gateware.standalone.layout import PinLayout
from fmnn_hdl.gateware.standalone.sequencer import Sequencer
from fmnn_hdl.gateware.standalone.source import Source
from fmnn_hdl.gateware.standalone.teaching import Teaching
from fmnn_hdl.gateware.testing import exchange, simulate, strobe

SECOND = 32  # clocks, with a tick every four
TEACH = command(ExtendedOp.TEACH, 1)


class Sink(Core):
    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.commands.ready.eq(1)
        return m


class Ticking(Source):
    """Offers a row of one column for as long as a test sets `words.valid`."""

    framed = False

    def elaborate(self, platform):
        m, clocks = Module(), Signal(2)
        m.d.sync += clocks.eq(clocks + 1)
        m.d.comb += [self.tick.eq(clocks == 0), self.first.eq(1)]
        m.d.comb += self.status.health.eq(Health.WORKING)
        return m


def seconds_of(word, prepare, seconds, **options):
    """When the core is given `word`, after `prepare`."""
    core, layout = Sink(), PinLayout(1, 1, 2, False, False, True, 250 * 8)
    display = Display(layout, AnswerForm(0, Shape(), decides=True), None, flags=False)
    sequencer = Sequencer(core, Ticking({}), display, saves=True, **options)

    async def testbench(ctx):
        await prepare(ctx, sequencer)
        clock, sent = ctx.tick().sample(core.commands.valid, core.commands.payload.as_value()), []
        for _ in range(seconds * SECOND):
            sent.append((await clock)[2:])
        return [n // SECOND for n, each in enumerate(sent) if each == (1, word)]

    return simulate(sequencer, testbench)


@pytest.mark.parametrize(
    ("words", "saves"),
    [
        ([TEACH], [5]),
        ([TEACH, command(Op.LEARN)], [16]),
        ([command(Op.LEARN), TEACH], []),
        ([TEACH, SAVE], []),
    ],
)
def test_only_the_boards_own_learning_is_saved_and_never_under_a_host(words, saves):
    """A silent host holds the core for ten seconds, which its counter rounds up to 16."""
    assert seconds_of(SAVE, lambda ctx, sequencer: exchange(ctx, sequencer, words), 20) == saves


@pytest.mark.parametrize("restored", [0, 1])
def test_normal_running_is_taught_for_a_time_and_saved_unless_a_state_was_restored(restored):
    async def start(ctx, sequencer):
        ctx.set(sequencer.restored, restored)
        await strobe(ctx, sequencer.busy)
        ctx.set(sequencer.source.words.valid, 1)

    taught, saved = (
        seconds_of(word, start, 12, normal_seconds=3, normal_class=1) for word in (TEACH, SAVE)
    )
    assert (set(taught), len(saved)) == ((set(), 0) if restored else ({0, 1, 2, 3}, 1))


@pytest.mark.parametrize(("confidence", "distance"), [(0, 500), (64, 64), (255, 3)])
def test_the_confidence_and_distance_pins_are_high_for_their_shares(confidence, distance):
    layout = PinLayout(0, 1, 3, False, False, False, 25_000)
    display = Display(layout, AnswerForm(0, Shape(), decides=True), None, flags=True)

    async def testbench(ctx):
        for word in (2, 256 + confidence, distance):
            ctx.set(display.answer, word)
            await strobe(ctx, display.valid)
        await strobe(ctx, display.finished)
        pins = []
        for phase in [*range(504, 512), *range(512)]:
            ctx.set(display.phase, phase)
            pins.append((await ctx.tick().sample(display.pins))[-1])
        return pins[8:]

    pins = simulate(display, testbench)
    assert {each & 0b10111 for each in pins} == {0b10110}
    assert sum(each >> 3 & 1 for each in pins) == 2 * confidence
    assert sum(each >> 5 for each in pins) == 4 * min(distance, 127)


def lessons(teaching, buttons):
    """The class that a frame would be taught, by the number of its last sample."""

    async def testbench(ctx):
        taught = {}
        for number, pressed in enumerate(buttons):
            ctx.set(teaching.inputs, pressed)
            await ctx.tick().repeat(2)
            ctx.set(teaching.sample_tag, ctx.get(teaching.tag))
            await strobe(ctx, teaching.sample)
            await ctx.tick().repeat(2)
            if ctx.get(teaching.taught):
                taught[number] = ctx.get(teaching.lesson)
        return taught

    return simulate(teaching, testbench)


def test_a_frame_is_taught_only_if_one_button_was_down_throughout():
    buttons = [0, 4, 4, 4, 4, 8, 8, 8, 12, 12, 12, 2, 2, 0, 2, 2, 2]
    assert lessons(Teaching(classes=3, frame=3, buttons=True), buttons) == {3: 1, 4: 1, 7: 2, 16: 0}


def test_an_event_is_taught_the_button_that_was_down_when_its_frame_began():
    teaching = Teaching(classes=3, frame=3, buttons=True, events=True)
    buttons = [0, 0, 0, 4, 4, 4, 8, 8, 8, 0, 0, 0, 0, 2, 2, 0, 0, 0]
    assert lessons(teaching, buttons) == {5: 1, 6: 1, 7: 1, 8: 2, 9: 2, 10: 2, 15: 0, 16: 0}
