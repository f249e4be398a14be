"""The virtual board, and the link at full length on it."""

import copy
import os
import select
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmnn_hdl.board.emulator import VirtualBoard, compile_board
from fmnn_hdl.board.link.connection import Connection, open_port
from fmnn_hdl.errors import UserError
from fmnn_hdl.gateware.commands import Op, command
from fmnn_hdl.gateware.link.framing import START
from fmnn_hdl.toolchain import cache
from tests.board.faults import Faults, HostKilled
from tests.board.standin import IDENTITY, Model, exchange, random_commands, top_rtlil

READ_ONE = command(Op.READ, 1)


@pytest.fixture(scope="module")
def design():
    return top_rtlil()


def test_a_missing_compiler_is_named_with_the_fix(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", str(tmp_path / "absent"))
    monkeypatch.setattr(cache, "results_folder", lambda: tmp_path)
    with pytest.raises(UserError, match=r"C\+\+ compiler.*absent.*install"):
        compile_board("")


@pytest.mark.slow
def test_a_second_start_needs_no_compiler(design, monkeypatch):
    program = compile_board(design)
    monkeypatch.setenv("CXX", "absent")
    assert compile_board(design) == program


@pytest.mark.slow
def test_a_damaged_program_in_the_cache_is_compiled_again(design, monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "results_folder", lambda: tmp_path)
    compile_board(design)
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:1000])
    with VirtualBoard(design, 4) as board, Connection(board.port) as connection:
        assert connection.identity == IDENTITY


@pytest.mark.slow
@pytest.mark.parametrize("divisor", [4, 13])
def test_hosts_come_and_go_and_long_exchanges_keep_their_order(divisor):
    rng, model = np.random.default_rng(0), Model()
    with VirtualBoard(top_rtlil(divisor), divisor) as board:
        for _ in range(3):
            commands = random_commands(rng, 5000) + [command(Op.READ, n) for n in range(102, 129)]
            with Connection(board.port) as connection:
                assert connection.identity == IDENTITY
                assert exchange(connection, commands) == model.run(commands)


@pytest.mark.slow
def test_a_thousand_faults_lose_alter_and_repeat_no_command(design):
    rng, faults = np.random.default_rng(0), Faults(0, kills=True)
    model, in_doubt = Model(), []
    with VirtualBoard(design, 4) as board:
        while faults.total < 1000:
            # The frame of a killed host ran once or never. The digest must show one of the two.
            with Connection(board.port) as witness:
                digest = exchange(witness, [READ_ONE])
            never, once = model, copy.copy(model)
            once.run(in_doubt)
            matching = [each for each in (never, once) if each.run([READ_ONE]) == digest]
            assert matching
            model, in_doubt = matching[0], []
            with (
                suppress(HostKilled),
                Connection(board.port, opener=faults.open, first_wait=0.01) as connection,
            ):
                while True:
                    in_doubt = random_commands(rng, rng.choice([0, 3, 40, 254]))
                    assert exchange(connection, in_doubt) == model.run(in_doubt)
    assert len(faults.counts) == 13


@pytest.mark.slow
@pytest.mark.parametrize("gap", [1, 40])
def test_requests_sent_ahead_run_once_and_in_order_through_faults_and_a_busy_core(design, gap):
    rng, faults, model = np.random.default_rng(0), Faults(0, rate=0.15), Model()
    with VirtualBoard(design, 4) as board:
        with Connection(board.port, opener=faults.open, first_wait=0.01) as connection:
            connection.gap = gap  # the first is too short for any request to be heard ahead
            while faults.total < 150:
                commands = command(Op.VALUE) + rng.integers(256, size=3000)
                commands[rng.integers(3000, size=4)] = command(Op.LEARN, 30)
                commands[[rng.integers(3000), -1]] = READ_ONE
                assert exchange(connection, commands) == model.run(commands)


@pytest.mark.slow
def test_long_noise_neither_runs_a_command_nor_hangs_the_board(design):
    model = Model()
    endless = st.builds(
        lambda byte, n: bytes([byte]) * n, st.integers(0, 255), st.integers(0, 1500)
    )

    @settings(max_examples=100, deadline=None, derandomize=True, database=None)
    @given(st.lists(st.binary() | endless, max_size=4).map(START.join))
    def survives(noise):
        with open_port(board.port) as port:
            port.write(noise)
        with Connection(board.port) as connection:
            assert exchange(connection, [READ_ONE]) == model.run([READ_ONE])

    with VirtualBoard(design, 4) as board:
        survives()


@pytest.mark.slow
def test_the_clock_runs_while_the_host_is_silent(design):
    with VirtualBoard(design, 4) as board, Connection(board.port) as connection:
        before = connection.exchange([command(Op.STATUS)], [1])
        time.sleep(1)
        assert connection.exchange([command(Op.STATUS)], [1]) > before + 1


@pytest.mark.slow
def test_pins_follow_their_waveform(design):
    waveform = [(100, 0x5A), (300, 0xC3)]
    with VirtualBoard(design, 4, pins=waveform) as board, Connection(board.port) as connection:
        seen = connection.exchange([command(Op.EXTENDED)] * 5000, [1] * 5000)
    assert set(seen) == {0x5A, 0xC3}
    assert np.mean(seen == 0xC3) == pytest.approx(0.75, abs=0.05)


@pytest.mark.slow
def test_a_board_that_goes_away_is_reported(design):
    with VirtualBoard(design, 4) as board:
        connection = Connection(board.port)
    with connection, pytest.raises(UserError, match=f"{board.port} vanished"):
        exchange(connection, [READ_ONE])


@pytest.mark.slow
def test_the_board_dies_with_its_parent(design, tmp_path):
    (tmp_path / "top.il").write_text(design)
    serve = (
        "from fmnn_hdl.board.emulator import VirtualBoard\n"
        "with VirtualBoard(open('top.il').read(), 4) as board:\n"
        "    print(board.port, flush=True)\n"
        "    board.wait()\n"
    )
    with subprocess.Popen(
        [sys.executable, "-c", serve], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as parent:
        try:
            with Connection(parent.stdout.readline().strip()) as connection:
                assert connection.identity == IDENTITY
        finally:
            parent.kill()
        # The board shares its parent's output, which therefore ends only when both have gone.
        assert select.select([parent.stdout], [], [], 60)[0]
        assert os.read(parent.stdout.fileno(), 1) == b""
