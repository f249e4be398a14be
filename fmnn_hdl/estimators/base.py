"""What the estimators of both kinds of network share: from arrays and data frames to tables."""

import ast
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from fmnn_hdl.data.encoding.clocks import is_clock, may_be_duration
from fmnn_hdl.data.table import Table
from fmnn_hdl.engines.inference import answer_words
from fmnn_hdl.errors import UserError
from fmnn_hdl.formats.file import load_network
from fmnn_hdl.networks.network import SavedNetwork
from fmnn_hdl.spec import Task
from fmnn_hdl.training.balance import repeats

if TYPE_CHECKING:
    from fmnn_hdl.gateware.commands import Core

Columns = dict[str, np.ndarray]


class NetworkEstimator(BaseEstimator):
    """An estimator whose fitted state is a saved network, `network_`."""

    _task: ClassVar[Task]
    _kind: ClassVar[str]
    hidden_layer_sizes: Any
    random_state: Any
    network_: SavedNetwork
    _names: list[str]  # of X's columns
    _matches_names: bool  # a data frame may have its columns in any order, and others too

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def save(self, path: Path | str) -> None:
        """Write the network file that the `fmnn` command reads."""
        check_is_fitted(self)
        self.network_.save(path)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """A fitted estimator from a network file.

        It takes a data frame with the file's columns, or an array of just those that are used.
        """
        network = load_network(path)
        task = "classify" if network.encoding.classifies else "regress"
        if (network.kind, task) != (cls._kind, cls._task):
            raise UserError(
                f"{path} holds a {network.kind} network to {task}, which is no {cls.__name__}."
            )
        loaded = cls()
        loaded.network_, loaded._matches_names = network, True
        loaded.n_features_in_ = len(network.encoding.features)
        loaded._names = [feature.column for feature in network.encoding.features]
        loaded._adopt_targets()
        return loaded

    def component(self, **options: Any) -> "Core":
        """The Amaranth component, starting from the fitted weights: `network_.core(**options)`."""
        check_is_fitted(self)
        return self.network_.core(**options)

    def _adopt_targets(self) -> None:
        """Set what `fit` would have learned of y from `network_`."""
        raise NotImplementedError

    def _targets(self, y: Any, *, reset: bool, classes: Any = None) -> np.ndarray:
        """Class numbers or values, as floats [rows, targets]."""
        raise NotImplementedError

    def _columns(self, X: Any, *, reset: bool) -> Columns:
        """Text may come in a data frame, or in an array for a network that has categories."""
        names = list(getattr(X, "columns", ()))
        columns = [_cells(X[name]) for name in names]
        if not reset and self._matches_names and names and all(isinstance(n, str) for n in names):
            return dict(zip(names, columns, strict=True))
        if not (reset or names) and any(x.categories for x in self.network_.encoding.features):
            X = check_array(X, dtype=object, ensure_all_finite=False)
            columns = list(X.T)
        if any(column.dtype == object for column in columns):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            columns = list(
                validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan").T
            )
        if reset:
            numbered = [f"x{number}" for number in range(len(columns))]
            self._names = list(getattr(self, "feature_names_in_", numbered))
            self._matches_names = False
        return dict(zip(self._names, columns, strict=True))

    def _table(
        self, X: Any, y: Any, weights: Any, *, reset: bool = True, classes: Any = None
    ) -> tuple[Table, list[str]]:
        """X and y as one table, with rows repeated by their weights, and its targets' names."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        features = self._columns(X, reset=reset)
        values = self._targets(y, reset=reset, classes=classes)
        check_consistent_length(next(iter(features.values())), values)
        if reset:
            names = _target_names(y, values.shape[1], features)
        else:
            names = list(self.network_.encoding.target_names)
        table = Table.from_arrays(features | dict(zip(names, values.T, strict=True)))
        if weights is None:
            return table, names
        rows = np.arange(len(table))
        return table.take(np.repeat(rows, repeats(_checked_weights(weights, len(rows))))), names

    def _choices(self, table: Table) -> dict[str, Any]:
        """Every column of numbers but a clock is a feature. Text is read as a file's is."""
        numbers = [name for name in self._names if table.columns[name].dtype != object]
        truth = np.column_stack([table.numbers(x) for x in table.names if x not in self._names])
        truth = truth[:, 0].astype(int) if self._task == "classify" else truth
        clocks = [x for x in numbers if is_clock(table, x) and not may_be_duration(table, x, truth)]
        clocks = clocks * (len(clocks) < len(self._names))
        warn(
            f"Column {name!r} is a clock, and is left out. Rename it to learn from it."
            for name in clocks
        )
        return {
            "task": self._task,
            "ignore": clocks,
            "keep": [n for n in numbers if n not in clocks],
        }

    @property
    def _labels(self) -> tuple[str, ...]:
        return tuple(map(str, getattr(self, "classes_", ())))

    @property
    def _hidden(self) -> tuple[int, ...] | None:
        sizes = self.hidden_layer_sizes
        return None if sizes is None else tuple(np.atleast_1d(sizes).astype(int).tolist())

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)  # the same as the command's --seed
        return int(check_random_state(self.random_state).randint(2**31))

    def _answers(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The network's inputs for X, and its core's answers."""
        check_is_fitted(self)
        encoding, table = self.network_.encoding, Table.from_arrays(self._columns(X, reset=False))
        inputs = encoding.inputs(table)
        warn(encoding.cautions(table))
        return inputs, answer_words(self.network_, inputs, getattr(self, "on", "model"))


class NetworkClassifier(ClassifierMixin, NetworkEstimator):
    _task = "classify"

    def _adopt_targets(self) -> None:
        labels = list(self.network_.encoding.labels)
        with suppress(ValueError, SyntaxError):  # numbers and truth values, if each reads back
            values = np.array([ast.literal_eval(label) for label in labels])
            if values.dtype.kind in "bif" and list(map(str, values)) == labels:
                labels = list(values)
        self.classes_ = np.array(labels)

    def _targets(self, y: Any, *, reset: bool, classes: Any = None) -> np.ndarray:
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        labels, rows = np.unique(y, return_inverse=True)
        if reset:
            self.classes_ = labels if classes is None else np.unique(classes)
        known = {label: number for number, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in labels.tolist() if label not in known]:
            raise UserError(f"y has the labels {unknown}, but the classes are {list(known)}")
        return np.array([known[label] for label in labels.tolist()], float)[rows, None]

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        _, words = self._answers(X)
        return self.classes_[self.network_.meaning(words)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's calibrated probability, as `fmnn predict --scores` gives it."""
        inputs, words = self._answers(X)
        return self.network_.scores(inputs, words).probabilities


class NetworkRegressor(RegressorMixin, NetworkEstimator):
    _task = "regress"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _adopt_targets(self) -> None:
        self._flat = len(self.network_.encoding.target_names) == 1

    def _targets(self, y: Any, *, reset: bool, classes: Any = None) -> np.ndarray:
        values = check_array(y, ensure_2d=False, input_name="y")
        if reset:
            self._flat = values.ndim == 1
        return values.reshape(len(values), -1).astype(float)

    def predict(self, X: Any) -> np.ndarray:
        """The targets of each row, in their own units."""
        _, words = self._answers(X)
        values = self.network_.meaning(words)
        return values[:, 0] if self._flat else values


def warn(messages: Iterable[str]) -> None:
    """What the command prints as notes and cautions."""
    for message in messages:
        warnings.warn(message, stacklevel=4)


def _checked_weights(weights: Any, rows: int) -> np.ndarray:
    weights = check_array(
        weights, ensure_2d=False, dtype=float, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise UserError(f"sample_weight must have the shape ({rows},), not {weights.shape}")
    if not weights.any():
        raise UserError("sample_weight must not be zero for every row")
    return weights


def _cells(column: Any) -> np.ndarray:
    """A data frame's column as numbers, or else as objects with None for a gap."""
    cells = np.asarray(column)
    if cells.dtype.kind in "biuf" and str(column.dtype) != "category":
        return cells.astype(float)
    gaps = np.asarray(column.isna() if hasattr(column, "isna") else column.is_null())
    return np.where(gaps, None, cells.astype(str if cells.dtype.kind == "M" else object))  # type: ignore[call-overload]


def _target_names(y: Any, count: int, features: Columns) -> list[str]:
    """The names that pandas gave the targets, or else y or y0, y1, ..., apart from the features."""
    given = list(getattr(y, "columns", [getattr(y, "name", None)]))
    if len(given) != count or not all(isinstance(name, str) for name in given):
        given = ["y"] if count == 1 else [f"y{n}" for n in range(count)]
    return [f"{name} (target)" if name in features else name for name in given]
