"""Frozen networks as scikit-learn estimators."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from fmnn_hdl.estimators.base import NetworkClassifier, NetworkEstimator, NetworkRegressor, warn
from fmnn_hdl.frozen.controls import Controls
from fmnn_hdl.frozen.freezing import fit_frozen
from fmnn_hdl.frozen.network import Circuit
from fmnn_hdl.frozen.settings import Settings


@dataclass(repr=False, eq=False)
class _FrozenEstimator(NetworkEstimator):
    """
    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, optional
        Step neurons before pruning. By default they are searched for, as the widths are, and a
        classifier tries neurons of one LUT too.
    input_bits, weight_bits : int, optional
    thrift : float
        The accuracy that is worth giving up to halve the logic.
    circuit : "parallel" or "serial", optional
    random_state : int, RandomState or None

    Attributes
    ----------
    network_ : FrozenNetwork
    """

    _kind = "frozen"
    hidden_layer_sizes: Any = None
    _: KW_ONLY
    input_bits: int | None = None
    weight_bits: int | None = None
    thrift: float = Controls().thrift
    circuit: Circuit | None = None
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on every row, as `fmnn freeze` does."""
        table, targets = self._table(X, y, sample_weight)
        controls = Controls(
            hidden=self._hidden,
            input_bits=self.input_bits,
            weight_bits=self.weight_bits,
            thrift=self.thrift,
            seed=self._seed(),
        )
        settings = Settings(controls=controls, circuit=self.circuit, **self._choices(table))
        self.network_ = fit_frozen(table, targets, settings).with_labels(self._labels)
        warn(self.network_.encoding.notes)
        return self


class FrozenClassifier(NetworkClassifier, _FrozenEstimator):
    __doc__ = f"A frozen network for classes.\n{_FrozenEstimator.__doc__}"


class FrozenRegressor(NetworkRegressor, _FrozenEstimator):
    __doc__ = f"A frozen network for one or more numbers.\n{_FrozenEstimator.__doc__}"
