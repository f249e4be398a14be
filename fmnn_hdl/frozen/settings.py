"""What a user may choose when freezing: training, columns and circuit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_args

from fmnn_hdl.data.encoding import Encoding
from fmnn_hdl.data.encoding.choices import ColumnChoices
from fmnn_hdl.data.table import Table
from fmnn_hdl.errors import UserError
from fmnn_hdl.frozen.circuits import parallel, serial
from fmnn_hdl.frozen.circuits.size import PARALLEL_CELLS, estimated_cells
from fmnn_hdl.frozen.controls import Controls
from fmnn_hdl.frozen.integer_network import IntegerNetwork
from fmnn_hdl.frozen.network import Circuit, FrozenNetwork
from fmnn_hdl.spec import check_range

ROUTABLE = 400  # LUTs; their wires run all over, and 1,260 did not route on a UP5K 68% full


@dataclass(frozen=True, kw_only=True)
class Settings(ColumnChoices):
    """A user's choices; None leaves one to the network.

    By default a small network gets the parallel circuit, pipelined for a fast clock, and a large
    one the serial circuit with one unit. `fits` says whether a `FrozenNetwork` fits a board; with
    it, the circuit is the parallel one wherever that fits and will route. Unless `reserve` is
    None, one class alone makes an anomaly detector.
    """

    controls: Controls = field(default_factory=Controls)
    circuit: Circuit | None = None
    units: int | None = None
    pipeline: int | None = None
    fits: Callable[[FrozenNetwork], bool] | None = None
    reserve: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.units is not None:
            check_range("the units", self.units, 1, serial.MAX_UNITS)
        if self.pipeline is not None:
            check_range("the pipeline", self.pipeline, 0, parallel.MAX_PIPELINE)
        if self.circuit not in (None, *get_args(Circuit)):
            raise UserError(f"the circuit must be parallel or serial, not {self.circuit!r}")
        if len(self._circuits) > 1:
            raise UserError(
                "--units belongs to the serial circuit and --pipeline to the parallel. Choose one."
            )

    @property
    def _circuits(self) -> set[str]:
        """The circuits that these choices ask for."""
        asked = [("serial", self.units), ("parallel", self.pipeline), (self.circuit, self.circuit)]
        return {name for name, choice in asked if name and choice is not None}

    def scaling(self, table: Table) -> dict[str, Any]:
        return {"reserve": self.reserve}

    def saved(self, network: IntegerNetwork, encoding: Encoding) -> FrozenNetwork | None:
        """The network with the best circuit that these choices allow, or None if none fits."""
        cells = estimated_cells(network, self.controls.lut_inputs)
        if cells > (self.controls.max_cells or cells):
            return None
        asked, most = self._circuits, parallel.MAX_SYNAPSES if self.fits else PARALLEL_CELLS
        saved, options = partial(FrozenNetwork, encoding=encoding, network=network), []
        if "parallel" in asked or (not asked and cells <= most and len(network.luts) <= ROUTABLE):
            parallel.check_size(network)
            ranks = parallel.suggested_pipeline(network) if self.pipeline is None else self.pipeline
            options.append(saved(circuit="parallel", pipeline=ranks))
        if "parallel" not in asked:
            options.append(saved(circuit="serial", units=self.units or 1))
        return next(filter(self.fits, options), None)
