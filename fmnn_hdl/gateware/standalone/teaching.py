"""The label that a person or a machine gives to what the sensor senses."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from fmnn_hdl.gateware.parts.adders import reached
from fmnn_hdl.gateware.parts.counters import count
from fmnn_hdl.gateware.parts.ports import Block, wires_out
from fmnn_hdl.gateware.pulse import delayed
from fmnn_hdl.gateware.sensors.fifo import TAG_BITS


class Teaching(Block):
    """Turns the teaching inputs into tags, and says which class the latest frame is to be taught.

    A frame is taught if all its tags had one label. A contact that bounces only starts that count
    again. An event may be over, and the button let go, long before its frame ends. So if its tags
    changed, it is taught the label from before the last change.

    The inputs are the class in binary, a pin that is low to teach, and one that is low to save. As
    `buttons`, they are high when pressed: one to save, then one for each class.
    """

    def __init__(self, *, classes: int, frame: int, buttons: bool, events: bool = False) -> None:
        self._classes, self._frame, self._events, self.buttons = classes, frame, events, buttons
        count = 1 + classes if buttons else (classes - 1).bit_length() + 2
        super().__init__(
            inputs=In(count, init=0 if buttons else (1 << count) - 1),  # unsynchronized
            tag=Out(TAG_BITS),  # what they say now: the label, and in the top bit whether to teach
            sample=In(1),  # a strobe, three clocks or more before the outputs below are wanted
            sample_tag=In(TAG_BITS),
            label=Out(range(classes)),  # of the last sample, if `teaching`
            lesson=Out(range(classes)),  # of the last `frame` samples, if `taught`
            **wires_out("teaching", "taught", "save"),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        inputs = Signal.like(self.inputs, name="synchronized")
        m.submodules.synchronizer = FFSynchronizer(self.inputs, inputs, init=inputs.init)
        label, teaching = self.tag[: len(self.label)], self.tag[-1]
        if self.buttons:
            m.d.comb += self.save.eq(inputs[0])
            for number in range(self._classes):
                with m.If(inputs[1:] == 1 << number):
                    m.d.comb += [label.eq(number), teaching.eq(1)]
        else:
            named = inputs[:-2].matches(*range(self._classes))
            m.d.comb += Cat(label, teaching, self.save).eq(
                Cat(inputs[:-2], named & ~inputs[-2], ~inputs[-1])
            )
        self._follow_samples(m)
        return m

    def _follow_samples(self, m: Module) -> None:
        label, teaching = self.sample_tag[: len(self.label)], self.sample_tag[-1]
        last, earlier = Cat(self.label, self.teaching), Signal(len(label) + 1)
        changes = self.sample & ((teaching != self.teaching) | teaching & (label != self.label))
        with m.If(self.sample):
            m.d.sync += last.eq(Cat(label, teaching))
        with m.If(changes):
            m.d.sync += earlier.eq(last)

        before = Signal(range(self._frame))  # samples with the same tag as the last
        steady = delayed(m, reached(before, self._frame - 1), name="steady")
        counting = delayed(m, self.sample & ~steady, name="counting")
        count(m, before, counting, clear=delayed(m, changes, name="changed"))
        otherwise = earlier if self._events else self.label
        m.d.comb += Cat(self.lesson, self.taught).eq(Mux(steady, last, otherwise))
