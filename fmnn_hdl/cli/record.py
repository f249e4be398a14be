"""`fmnn record`."""

from contextlib import suppress
from pathlib import Path

from fmnn_hdl.cli import common
from fmnn_hdl.cli.common import protect, say
from fmnn_hdl.cli.options import OPTION, require_partner
from fmnn_hdl.errors import UserError


def record(
    on: common.Port,
    output: common.Output,
    rows: int | None = OPTION("N", "Stop after this many. [default: at Ctrl-C]", min=1),
    network: Path | None = OPTION("NET.json", "The board's network, for its names and labels."),
    labels: str | None = OPTION("NAME,NAME", "For a sensor: its classes, from 0."),
) -> None:
    """Save what the board's sensor or pins show, with their labels, as a table to train on.

    Example: fmnn record --on /dev/ttyUSB1 --labels wave,circle -o moves.csv
    """
    from fmnn_hdl.board.channel import BoardChannel
    from fmnn_hdl.board.recorder import Recorder
    from fmnn_hdl.board.sensor_recorder import SensorRecorder
    from fmnn_hdl.engines.serial import require_network

    if output.is_file():
        raise UserError(f"{output} exists, and would be lost. Name another file, or delete it.")
    protect([output], [network])
    saved = common.load(network) if network else None
    with BoardChannel(on) as board:
        if saved:
            require_network(board, saved)
        encoding, sensor = saved.encoding if saved else None, board.design.sensor
        require_partner("a sensor on the board", sensor, labels=labels)
        names = [name.strip() for name in labels.split(",")] if labels else []
        if not all(names) or len(set(names)) < len(names):
            raise UserError(f"--labels needs a different name for each class, not {labels!r}.")
        recorder = SensorRecorder(board, encoding, names) if sensor else Recorder(board, encoding)
        say(recorder.layout, f"Recording {', '.join(recorder.names)}. Press Ctrl-C to stop.")
        try:
            with suppress(KeyboardInterrupt):
                recorder.save(output, rows)
        finally:
            if recorder.saved_rows:
                say(f"Wrote {output}: {recorder.saved_rows:,} rows.")
            if isinstance(recorder, SensorRecorder) and recorder.saved_rows:
                say(recorder.losses)
    if not recorder.saved_rows:
        raise UserError(f"No row was recorded, so {output} was not written.")
