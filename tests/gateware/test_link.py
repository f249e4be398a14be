"""The link's gateware in Amaranth's simulator, driven by the real host end."""

import gc
import zlib

import numpy as np
import pytest
from amaranth import Cat, Module
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.measure import measure
from fmnn_hdl.board.link import connection as host
from fmnn_hdl.board.link.connection import Connection
from fmnn_hdl.board.link.protocol import Request
from fmnn_hdl.board.measure import measure_size
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.commands import Op, command
from fmnn_hdl.gateware.link import buffer
from fmnn_hdl.gateware.link.framing import END, START, USUAL_ANSWERS, VERSION
from fmnn_hdl.gateware.link.link import Link
from fmnn_hdl.gateware.link.uart import Receiver
from fmnn_hdl.gateware.parts.ports import Block
from tests.board.faults import Faults
from tests.board.standin import IDENTITY, Model, SimulatedPort, exchange, random_commands

READ_ONE = command(Op.READ, 1)


def connect(port):
    return Connection("simulated", opener=lambda _: port, first_wait=0.01)


def ask(port, request):
    port.write(request.wire)
    wire = port.read(port.in_waiting)
    assert wire.endswith(END)
    return request.match(wire[:-1])


def test_wire_bytes_follow_the_documented_format():
    def seven_bits_a_byte(body, crc):
        number = int.from_bytes(body + crc.to_bytes(4, "little"), "little")
        return bytes((number >> n & 127) << 1 for n in range(0, 8 * len(body) + 32, 7))

    port = SimulatedPort(identity=[0xF00D])
    request, reply = b"\x00\x80", bytes([VERSION, 0x80, 0x0D, 0xF0])
    port.write(b"\xff" + seven_bits_a_byte(request, zlib.crc32(request)))
    assert port.received == seven_bits_a_byte(reply, zlib.crc32(request + reply)) + b"\x01"


@pytest.mark.parametrize(("divisor", "length"), [(4, 128), (5, 0), (7, 1), (16, 3)])
def test_identity_and_answers_arrive(divisor, length):
    rng = np.random.default_rng(divisor)
    identity = tuple(rng.integers(65536, size=length).tolist())
    connection = connect(SimulatedPort(divisor, identity))
    commands = random_commands(rng, 5)
    assert connection.identity == identity
    assert exchange(connection, commands) == Model().run(commands)


@pytest.mark.parametrize(("divisor", "skew"), [(4, 0.98), (4, 1.02), (16, 0.965), (16, 1.035)])
def test_a_host_slightly_off_the_baud_rate_is_heard_first_time(divisor, skew):
    request = Request(np.random.default_rng(0).integers(65536, size=8), hello=True)
    assert ask(SimulatedPort(divisor, [7], skew), request).words.tolist() == [7]


def test_full_frames_in_both_directions_are_split_and_joined():
    port = SimulatedPort()
    port.quiet_clocks = 1500
    commands = [*range(0x1000, 0x1000 + 254), command(Op.READ, USUAL_ANSWERS), READ_ONE]
    assert exchange(connect(port), commands) == Model().run(commands)


def test_only_the_next_frame_runs_and_any_other_gets_the_last_answers():
    port, model = SimulatedPort(), Model()
    connect(port)
    first = model.run([READ_ONE])
    for sequence in (0, 0, 3, 5, 9, 17, 33, 65):  # each differs from 1 in a single bit
        reply = ask(port, Request([READ_ONE], sequence=sequence))
        assert (reply.next_sequence, reply.words.view(np.int16).tolist()) == (1, first)
    assert ask(port, Request([READ_ONE], sequence=1, hello=True)).next_sequence == 1
    assert ask(port, Request([], sequence=1)).words.tolist() == []
    assert exchange(connect(port), [READ_ONE]) == model.run([READ_ONE])


def test_a_flipped_bit_anywhere_stops_a_frame():
    port = SimulatedPort()
    port.quiet_clocks = 60
    connection = connect(port)
    wire = Request([READ_ONE]).wire
    for position in range(8, 8 + 73):  # all but the start mark and the padding
        damaged = int.from_bytes(wire, "little") ^ 1 << position
        port.write(damaged.to_bytes(len(wire), "little"))
        assert not port.received
    assert exchange(connection, [5, READ_ONE]) == Model().run([5, READ_ONE])


def test_answers_past_the_limit_are_dropped():
    port, model = SimulatedPort(), Model()
    port.quiet_clocks = 2000
    connect(port)
    flood = [command(Op.READ, 600)]
    kept = ask(port, Request(flood)).words.view(np.int16)
    assert kept.tolist() == model.run(flood)[:USUAL_ANSWERS]
    assert exchange(connect(port), [READ_ONE]) == model.run([READ_ONE])


def test_a_busy_board_says_so_and_is_waited_for():
    port, model = SimulatedPort(), Model()
    connect(port)
    slow = [command(Op.LEARN, 20), READ_ONE]
    port.write(Request(slow).wire)
    port.write(START)
    assert port.read(9) == END
    model.run(slow)
    assert exchange(connect(port), slow) == model.run(slow)


def test_with_a_gap_a_request_is_sent_before_the_reply_to_the_last_is_read(monkeypatch):
    monkeypatch.setattr(host, "MAX_COMMANDS", 2)
    port, events = SimulatedPort(), []
    connection, write, read = connect(port), port.write, port.read
    port.write = lambda wire: events.append("w") or write(wire)
    port.read = lambda size: events.append("r") or read(size)
    connection.gap, commands = 10, [1, 2, 3, 4, 5, READ_ONE]
    assert exchange(connection, commands) == Model().run(commands)
    assert "".join(events) == "wwrwr"  # a request with answers waits for those before it


def test_a_restarted_board_runs_nothing_until_it_is_greeted():
    port = SimulatedPort()
    connection = connect(port)
    port.__init__()
    with pytest.raises(UserError, match="restarted"):
        exchange(connection, [7, READ_ONE])
    assert exchange(connect(port), [READ_ONE]) == Model().run([READ_ONE])


def test_an_interrupted_connection_finds_its_place_again(monkeypatch):
    port, model = SimulatedPort(), Model()
    connection = connect(port)

    def interrupt(size):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(port, "read", interrupt)
        exchange(connection, [READ_ONE])
    model.run([READ_ONE])
    assert exchange(connection, [READ_ONE]) == model.run([READ_ONE])


def test_what_the_block_rams_hold_beside_the_identity_does_not_matter(monkeypatch):
    rng = np.random.default_rng(0)

    def scrambled(*, shape, depth, init, attrs):
        noise = rng.integers(4, size=depth // 2 if init else depth).tolist()
        return Memory(shape=shape, depth=depth, init=noise + init[depth // 2 :])

    monkeypatch.setattr(buffer, "Memory", scrambled)
    port, commands = SimulatedPort(), random_commands(rng, 3)
    connection = connect(port)
    assert connection.identity == IDENTITY
    assert ask(port, Request([], sequence=127)).words.tolist() == []
    assert exchange(connection, commands) == Model().run(commands)


def test_a_wrong_number_of_answers_is_refused():
    with pytest.raises(UserError, match="1 answers where 2"):
        connect(SimulatedPort()).exchange([READ_ONE], [2])


def test_faults_change_no_answer():
    rng, model = np.random.default_rng(0), Model()
    faults = Faults(0, rate=0.5, opener=lambda _: SimulatedPort())
    connection = Connection("simulated", opener=faults.open, first_wait=0.01)
    while faults.total < 20:
        commands = random_commands(rng, 1)
        assert exchange(connection, commands) == model.run(commands)


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.lists(st.binary(max_size=12), max_size=3).map(START.join))
def test_noise_neither_runs_a_command_nor_hangs_the_board(noise):
    port = SimulatedPort(identity=IDENTITY[:1])
    connection = connect(port)
    port.write(noise)
    assert ask(port, Request([], hello=True)).next_sequence == 0
    assert exchange(connection, [READ_ONE]) == Model().run([READ_ONE])


@pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable")
@pytest.mark.parametrize(
    ("divisor", "identity"), [(3, []), (4, [0] * 129), (4, [65536]), (4, [-1])]
)
def test_impossible_parameters_are_refused(divisor, identity):
    with pytest.raises(ValueError, match=r"at (least|most)"):
        Link(divisor=divisor, identity=identity)
    gc.collect()  # the half-built link warns as it goes, and must do so under the filter


@pytest.mark.slow
def test_the_link_fits_its_budget():
    identity = np.random.default_rng(0).integers(65536, size=12).tolist()
    usage = measure_size(Link(divisor=16, identity=identity), "hx1k")
    assert usage.brams == 2
    assert usage.logic_cells <= 250


@pytest.mark.slow
def test_a_buffer_is_one_block_ram_though_some_bits_go_unused():
    class TopBits(Block):
        def __init__(self):
            super().__init__(read=In(1), address=In(11), data=In(2), bits=Out(6))

        def elaborate(self, platform):
            m = Module()
            m.submodules.words = words = buffer.Buffer(write_bits=2, read_bits=16)
            m.d.comb += [words.read.eq(self.read), words.write_data.eq(self.data)]
            m.d.comb += [words.write_address.eq(self.address), words.read_address.eq(self.address)]
            m.d.comb += self.bits.eq(Cat(words.read_data[6:8], words.read_data[12:]))
            return m

    assert measure_size(TopBits(), "hx1k").brams == 1


@pytest.mark.slow
def test_a_slow_baud_rate_leaves_the_clock_as_fast():
    (mhz,) = measure(Receiver(divisor=64_000_000 // 115_200), "up5k").fmax_mhz
    assert mhz > 75
