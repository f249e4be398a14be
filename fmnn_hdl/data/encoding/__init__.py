"""How rows or frames become a network's inputs and targets, and its outputs become answers."""

from fmnn_hdl.data.encoding.fitting import fit_encoding
from fmnn_hdl.data.encoding.streams import StreamEncoding
from fmnn_hdl.data.encoding.tables import TableEncoding

Encoding = TableEncoding | StreamEncoding

__all__ = ["Encoding", "StreamEncoding", "TableEncoding", "fit_encoding"]
