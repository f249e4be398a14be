"""What training needs of a network, wherever it runs."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Self

import numpy as np

from fmnn_hdl.errors import UserError
from fmnn_hdl.model.order import SampleOrder
from fmnn_hdl.spec import SLOWEST_RATE, NetworkSpec, Schedule, check_range

if TYPE_CHECKING:
    from fmnn_hdl.networks.pulse import PulseNetwork


def _whole_numbers(values: np.ndarray | int, what: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise UserError(f"{what} must be an array, with rows of one length") from None
    if array.dtype.kind not in "biuf":
        raise UserError(f"{what} must be whole numbers, not of type {array.dtype}")
    if array.dtype.kind == "f" and (bad := ~np.isfinite(array) | (array != array.round())).any():
        raise UserError(f"{what} must be whole numbers, not {array[bad][0]:g}")
    return array


def checked_rows(rows: np.ndarray, inputs: int, targets: int = 0) -> np.ndarray:
    """Rows of signed inputs and then unsigned targets, as the uint8 that a core is sent.

    An array of int8 or uint8 is taken as those bytes already.
    """
    what, width = "samples" if targets else "inputs", inputs + targets
    rows = _whole_numbers(rows, what)
    if rows.shape[1:] != (width,):
        raise UserError(f"{what} must be rows of {width} bytes, not of the shape {rows.shape}")
    if rows.itemsize == 1:
        return rows.view(np.uint8)
    parts = ("an input", rows[:, :inputs], -128, 127), ("a target", rows[:, inputs:], 0, 255)
    for name, part, low, high in parts:
        for extreme in (part.min(initial=0), part.max(initial=0)):
            check_range(name, int(extreme), low, high)
    return rows.astype(np.int16).astype(np.uint8)


class Engine(ABC):
    """One pulse network. The same calls give the same bits on every engine.

    The public methods check their arguments, so a subclass gets only what all engines agree on.
    """

    spec: NetworkSpec
    _samples: np.ndarray | None = None

    def load(self, weights: np.ndarray) -> None:
        """Set the weight counters: by layer, neuron and input, with each neuron's bias last."""
        weights = _whole_numbers(weights, "weights")
        if weights.ndim != 1:
            raise UserError(f"weights must be one row, not of the shape {weights.shape}")
        self._load(np.array(self.spec.checked_weights(weights)))

    @abstractmethod
    def read(self) -> np.ndarray:
        """The weight counters."""

    def begin(self, samples: np.ndarray, seed: int) -> None:
        """Take rows to learn, [rows, spec.columns], and restart all that is random."""
        samples, seed = self._checked_samples(samples), int(_whole_numbers(seed, "seeds"))
        self._order, self._samples = SampleOrder(len(samples), seed), samples
        self._begin(samples, seed)

    def learn(self, schedule: Schedule) -> None:
        """Present rows, going on in their order from where the last call stopped."""
        if self._samples is None:
            raise UserError("there are no samples to learn: call begin(samples, seed) first")
        self._learn(self._samples, schedule)

    def learn_in_order(self, samples: np.ndarray, order: np.ndarray, rate: int) -> None:
        """Learn the rows that `order` names, with the random pulses as they are at power-on."""
        samples = self._checked_samples(samples)
        check_range("the rate", rate, 0, SLOWEST_RATE)
        self._seed(0)
        self._present(samples, np.arange(len(samples))[order], rate)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """For inputs [rows, spec.inputs], each output's pulses in `spec.predict_ticks`."""
        return self._predict(checked_rows(inputs, self.spec.inputs))

    @abstractmethod
    def _load(self, weights: np.ndarray) -> None: ...

    @abstractmethod
    def _seed(self, seed: int) -> None: ...

    @abstractmethod
    def _present(self, samples: np.ndarray, order: np.ndarray, rate: int) -> None: ...

    def _checked_samples(self, samples: np.ndarray) -> np.ndarray:
        spec = self.spec
        samples = checked_rows(samples, spec.inputs, spec.columns - spec.inputs).copy()
        if not len(samples):
            raise UserError("samples must have at least one row")
        if spec.classifies:
            check_range("a class", int(samples[:, -1].max()), 0, max(spec.outputs - 1, 1))
        return samples

    def _begin(self, samples: np.ndarray, seed: int) -> None:
        self._seed(seed)

    def _learn(self, samples: np.ndarray, schedule: Schedule) -> None:
        for rate in schedule.rates:
            self._present(samples, self._order.take(schedule.length), rate)

    @abstractmethod
    def _predict(self, inputs: np.ndarray) -> np.ndarray: ...

    def twin(self) -> "Engine | None":
        """A second engine to run beside this one, or None where there is only one device."""
        return None

    def remember_columns(self, network: "PulseNetwork") -> None:  # noqa: B027
        """Record the network's columns and labels, so that `pull` can save a board's weights."""

    def close(self) -> None:  # noqa: B027
        """Let go of the port, if there is one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
