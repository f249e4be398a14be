"""Pulse networks as scikit-learn estimators."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from fmnn_hdl.data.table import Table
from fmnn_hdl.engines.adapting import adapt, labelled_samples
from fmnn_hdl.errors import UserError
from fmnn_hdl.estimators.base import NetworkClassifier, NetworkEstimator, NetworkRegressor, warn
from fmnn_hdl.networks.pulse import PulseNetwork
from fmnn_hdl.spec import Preset
from fmnn_hdl.training.batches import SETTLED_ROWS, learn_batch, reviewed
from fmnn_hdl.training.options import TrainingOptions
from fmnn_hdl.training.reservoir import STREAM_ROWS, Reservoir
from fmnn_hdl.training.run import fit_network
from fmnn_hdl.training.starts import Fit


@dataclass(eq=False, repr=False)
class _Parameters(NetworkEstimator):
    """
    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, optional
        By default, one layer that follows from the size of the data.
    preset : "tuned" or "paper"
    window : int, optional
        S, for every layer.
    presentations : int, optional
        Samples presented in one start, or for one batch.
    rate, stages : int, optional
        The first stage learns from one error pulse in 2**rate, and each further one halves that.
    ticks : int, optional
        How long a sample is learned.
    offset : int, optional
        The hidden derivative's offset G is 2**-offset.
    class_weight : dict or "balanced", optional
        Only for the classifier: how often each class's rows are presented.
    warm_start : bool
        `fit` goes on from the fitted network, with its scaling, as `--resume` does.
    keep_examples : bool
        Let the network and a pickle hold real rows, and not only means of several.
    on : str
        "model", "sim" or a board's serial port. All give the same bits.
    random_state : int, RandomState or None

    Attributes
    ----------
    network_ : PulseNetwork
    coefs_, intercepts_ : list of ndarray
        Each layer's gains as [inputs, neurons], and its biases. They act on scaled inputs.
    loss_curve_ : list of float
        The outputs' mean squared error along the start that was kept, and then after each batch.
    n_iter_ : int
        The passes over the rows that this start made, and one more for each batch since.
    """

    hidden_layer_sizes: Any = None
    _: KW_ONLY
    preset: Preset = "tuned"
    window: int | None = None
    presentations: int | None = None
    rate: int | None = None
    stages: int | None = None
    ticks: int | None = None
    offset: int | None = None
    warm_start: bool = False
    keep_examples: bool = False
    on: str = "model"
    random_state: Any = None


class _PulseEstimator(_Parameters):
    _kind = "pulse"
    network_: PulseNetwork
    n_iter_: int
    _run: Fit | None = None
    _losses: Sequence[float] = ()
    _kept: Reservoir | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds none of the user's rows, and so goes on as a loaded network does."""
        state = dict(super().__getstate__())
        if hasattr(self, "network_") and not self.keep_examples:
            state |= {"_kept": None, "_run": None, "_losses": self.loss_curve_}
        return state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on every row, as `fmnn train` does. A row is repeated by its `sample_weight`."""
        resumes = self.warm_start and hasattr(self, "network_")
        table, targets = self._table(X, y, sample_weight, reset=not resumes)
        options = self._options(table)
        if resumes:
            kept = self._earlier_rows()
            self._fit(table, (), options, self.network_.numbered())
        else:
            kept = Reservoir.empty()._replace(settled=SETTLED_ROWS)
            self._fit(table, targets, replace(options, **self._choices(table)))
        self._kept = kept and kept.after(table, options.seed).thinned()
        warn(self.network_.encoding.notes)
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        first = not hasattr(self, "network_")
        batch, targets = self._table(X, y, sample_weight, reset=first, classes=classes)
        options = self._options(batch)
        earlier = Reservoir.empty() if first else self._earlier_rows()
        if earlier is None:
            samples = labelled_samples(batch, self.network_.numbered().encoding)
            self.network_ = adapt(self.network_, samples, self.on, keep_examples=self.keep_examples)
            return self
        kept = earlier.after(batch, options.seed)
        kept, anew = (kept, True) if first else reviewed(self.network_, kept, batch)
        if anew:
            table = kept.table if len(kept.keys) > 1 else batch.take([0, 0])  # `fit` needs two
            reserve = list(map(str, range(len(self._labels)))) if len(self._labels) > 1 else None
            choices = self._choices(table)
            self._fit(
                table, targets, replace(options, reserve=reserve, rows=STREAM_ROWS, **choices)
            )
        else:
            self.network_, run = learn_batch(self.network_, kept, batch, options, self.on)
            self._losses = [*self._losses, run.chosen.loss]
            self.n_iter_ = getattr(self, "n_iter_", 0) + 1
        self._kept = kept.thinned()
        return self

    def _earlier_rows(self) -> Reservoir | None:
        """None for a network of frames, whose rows cannot be mixed."""
        if self.network_.encoding.frames:
            return None
        return self._kept or Reservoir.of_examples(self.network_)

    def _fit(
        self,
        table: Table,
        targets: Any,
        options: TrainingOptions,
        resume: PulseNetwork | None = None,
    ) -> None:
        self.network_, self._run = fit_network(
            table, targets, options, labels=self._labels, resume=resume, on=self.on
        )
        self._losses, self.n_iter_ = [], -(-self._run.chosen.presentations // len(table))

    def _options(self, table: Table) -> TrainingOptions:
        return TrainingOptions(
            hidden=self._hidden,
            preset=None if self.preset == "tuned" else self.preset,
            window=self.window,
            presentations=self.presentations,
            rate=self.rate,
            stages=self.stages,
            ticks=self.ticks,
            offset=self.offset,
            keep_examples=self.keep_examples,
            seed=self._seed(),
        )

    @property
    def loss_curve_(self) -> list[float]:
        check_is_fitted(self)
        run = self._run
        curve = [each.loss for each in run.curve if each.start == run.chosen.start] if run else []
        return [*curve, *self._losses]

    @property
    def coefs_(self) -> list[np.ndarray]:
        return [layer[:-1] for layer in self._gains()]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        return [layer[-1] for layer in self._gains()]

    def _gains(self) -> list[np.ndarray]:
        check_is_fitted(self)
        return [layer.T for layer in self.network_.weight_matrices()]


@dataclass(eq=False, repr=False, kw_only=True)
class PulseClassifier(NetworkClassifier, _PulseEstimator):
    __doc__ = f"A pulse network that learns classes.\n{_Parameters.__doc__}"

    class_weight: Any = None

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn one more batch, mixed with a sample of the earlier rows.

        The first call must name all `classes`, unless its batch has them all.
        """
        again = classes is not None and hasattr(self, "network_")
        if again and set(np.asarray(classes).tolist()) != set(self.classes_.tolist()):
            raise UserError(f"classes must be {self.classes_.tolist()}, as they were at first")
        return self._partial_fit(X, y, sample_weight, classes)

    def _options(self, table: Table) -> TrainingOptions:
        weights = self.class_weight
        if weights not in (None, "balanced"):
            given = compute_class_weight(weights, classes=self.classes_, y=self.classes_)
            weights = dict(enumerate(given.tolist()))
        return replace(super()._options(table), class_weight=weights)


class PulseRegressor(NetworkRegressor, _PulseEstimator):
    __doc__ = f"A pulse network that learns one or more numbers.\n{_Parameters.__doc__}"

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn one more batch, mixed with a sample of the earlier rows."""
        return self._partial_fit(X, y, sample_weight)
