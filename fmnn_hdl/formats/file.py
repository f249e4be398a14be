"""Reading a network file of any released format."""

from pathlib import Path

import msgspec

from fmnn_hdl.errors import UserError
from fmnn_hdl.formats import format2
from fmnn_hdl.frozen.network import FrozenNetwork
from fmnn_hdl.networks.network import FORMAT, SavedNetwork
from fmnn_hdl.networks.pulse import PulseNetwork

MAX_MB = 64


class _Header(msgspec.Struct):
    format: int


def load_network(path: Path | str) -> SavedNetwork:
    """Read and check a network file. It holds data only; nothing in it is run."""
    with Path(path).open("rb") as file:
        text = file.read((MAX_MB << 20) + 1)
    if len(text) > MAX_MB << 20:
        raise UserError(f"{path} is larger than the {MAX_MB} MB that a network file may be.")
    try:
        document = msgspec.json.decode(text.decode("utf-8-sig"))
        version = msgspec.convert(document, _Header).format
        if 1 <= version <= FORMAT:
            if version == 1 and document.get("arithmetic") == 1:  # the only value that it ever had
                del document["arithmetic"]
            if version <= 2:
                format2.migrate(document)
            return msgspec.convert(document | {"format": FORMAT}, PulseNetwork | FrozenNetwork)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OverflowError) as error:
        raise UserError(f"{path} is not a valid network file: {error}") from None
    raise UserError(
        f"{path} has format {version}, but this fmnn-hdl reads formats 1 to {FORMAT}. "
        "Upgrade fmnn-hdl."
    )
