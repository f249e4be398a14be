"""The example memory on the host: what it holds, and the rows that it has a network learn."""

from collections.abc import Iterable
from itertools import cycle
from typing import Annotated, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from fmnn_hdl.errors import UserError
from fmnn_hdl.model.averages import different_rows, similar_groups
from fmnn_hdl.spec import NEAR_BITS, SLOWEST_RATE, ExampleLayout, NetworkSpec

MOST_SLOTS = 255
MOST_BYTES = 1 << 15  # of its store: one of the UP5K's four SPRAMs
TAGS = 128  # classes that a slot's tag tells apart; those beyond share the slots of the first


class Examples(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of an `ExampleMemory`, with `replays` and `rate` as in its layout.

    Attributes
    ----------
    owners
        The class that each slot is for. This never changes, so the classes are replayed in the
        same proportions whatever is taught.
    rows
        Each slot's bytes in hexadecimal, or nothing if it is empty.
    averaged
        Whether each example is the mean of several rows.
    """

    replays: Annotated[int, msgspec.Meta(ge=1, le=1024)]
    rate: Annotated[int, msgspec.Meta(ge=0, le=SLOWEST_RATE)]
    owners: tuple[Annotated[int, msgspec.Meta(ge=0, lt=TAGS)], ...]
    rows: tuple[str, ...]
    averaged: bool = True

    @classmethod
    def empty(cls, spec: NetworkSpec, shares: np.ndarray | None = None, *, trained: bool) -> Self:
        """As large a memory as fits, with the classes' slots mixed evenly in these `shares`.

        A class with no share gets as many slots as it would if all were equal.
        """
        # A regressor's error shows the noise of its weights, so it learns more gently.
        replays, rate = (64, 1) if not trained else (16, 3 if spec.classifies else SLOWEST_RATE)
        layout = cls(replays, rate, (), ()).layout(spec)
        classes = max(layout.classes, 1)
        slots = min((MOST_BYTES - 2 * layout.stride) // (1 + layout.columns), MOST_SLOTS)
        shares = np.ones(classes) if shares is None else shares
        shares = np.where(shares > 0, shares, shares[shares > 0].mean())
        ends = np.rint(np.cumsum(shares) / shares.sum() * max(slots - classes, 0)).astype(int)
        counts = 1 + np.diff(ends, prepend=0)
        places = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
        owners = np.repeat(np.arange(classes) % TAGS, counts)[places.argsort(kind="stable")]
        return cls(replays, rate, tuple(owners.tolist()), ("",) * len(owners))

    def check(self, spec: NetworkSpec) -> None:
        """Refuse examples that do not suit the network."""
        layout = self.layout(spec)
        if not 0 < len(self.rows) == len(self.owners):
            raise UserError("the examples need one or more slots, each with an owner and a row")
        if {*map(len, map(bytes.fromhex, self.rows))} - {0, layout.columns}:
            raise UserError(f"an example must have {layout.columns} bytes")
        if layout.classes and self.samples(spec)[:, -1].max(initial=0) >= layout.classes:
            raise UserError(f"an example's last byte must be a class below {layout.classes}")

    def layout(self, spec: NetworkSpec) -> ExampleLayout:
        classes = (spec.outputs + spec.first_class) * spec.classifies
        return ExampleLayout(spec.columns, classes, len(self.rows), self.replays, self.rate)

    def samples(self, spec: NetworkSpec) -> np.ndarray:
        """The examples, as rows of bytes."""
        return _samples(spec, self.rows)

    def filled(self, spec: NetworkSpec, samples: np.ndarray, *, averaged: bool = True) -> Self:
        """With its empty slots filled from all over each class: by means of rows, or else rows."""
        rows, classes = list(self.rows), samples[:, -1] * spec.classifies
        for number in np.unique(classes).tolist():
            free = [n for n, x in enumerate(self.owners) if x == number % TAGS and not rows[n]]
            own = samples[classes == number]
            chosen = _means(spec, own, len(free)) if averaged else _shuffled(own)
            for slot, row in zip(free, chosen, strict=False):
                rows[slot] = row.tobytes().hex()
        return replace(self, rows=tuple(rows), averaged=self.averaged and averaged)

    def repeated(self) -> Self:
        """With each class's examples repeated in its empty slots, so that it has its full share."""
        slots = list(zip(self.owners, self.rows, strict=True))
        again = {n: cycle([x for owner, x in slots if owner == n and x]) for n in set(self.owners)}
        return replace(self, rows=tuple(row or next(again[owner], "") for owner, row in slots))

    def without_rows(self, spec: NetworkSpec, since: "Examples", taught: np.ndarray) -> Self:
        """Put means in place of the rows that were kept `since` an earlier state of this memory.

        They are means of those rows and of the samples `taught`. Where these are too few, the
        earlier means return. The ring is also turned, so that the next replays are other ones.
        """
        means = since.rows if since.averaged else ()
        new = [row for row in self.rows if row not in means]
        cleared = replace(self, rows=tuple(x * (x in means) for x in self.rows), averaged=True)
        rows = cleared.filled(spec, np.vstack([_samples(spec, new), taught])).rows
        if means and since.owners == self.owners:
            rows = tuple(row or earlier for row, earlier in zip(rows, means, strict=True))
        owners, turn = self.owners, self.replays
        return replace(
            cleared, owners=owners[turn:] + owners[:turn], rows=rows[turn:] + rows[:turn]
        )

    def taught(self, spec: NetworkSpec, samples: np.ndarray) -> tuple[Self, np.ndarray, np.ndarray]:
        """Give the memory `samples` by TEACH, in their order, from power-on.

        Returns the memory afterwards, and the rows that it learns: some samples, and their order.
        """
        layout, first = self.layout(spec), self.samples(spec)
        rows, numbers = np.vstack([first, samples]), iter(range(len(first)))
        held = [next(numbers) if row else None for row in self.rows]
        given, tags = rows[:, : layout.given].view(np.int8).astype(np.int16), rows[:, -1] % TAGS
        order, slot, last_kept, sums = [], 0, None, rows.sum(axis=1).tolist()
        for row, tag in enumerate((tags[len(first) :] * spec.classifies).tolist(), len(first)):
            order.append(row)
            left = self.replays - sums[row] % 2
            gaps = given[row] - given[last_kept or 0] >> NEAR_BITS
            keeping = last_kept is None or any(gap not in (-1, 0) for gap in gaps.tolist())
            while left:
                replaceable = held[slot] is None or left <= layout.replacing
                if keeping and self.owners[slot] == tag and replaceable:
                    held[slot], last_kept, keeping = row, row, False
                if (example := held[slot]) is not None:
                    order.append(example)
                slot = (slot + 1) % len(held)
                left -= example is not None or slot == 0  # so that an empty ring ends too
        kept = tuple("" if row is None else rows[row].tobytes().hex() for row in held)
        return self._holding(kept), rows, np.array(order, np.intp)

    def state(self, spec: NetworkSpec) -> list[int]:
        """The bytes that an `ExampleMemory` keeps. A tag is twice the owner, plus 1 if filled."""
        return [
            byte
            for owner, row in zip(self.owners, self.rows, strict=True)
            for byte in (2 * owner + bool(row), *(bytes.fromhex(row) or bytes(spec.columns)))
        ]

    def with_state(self, spec: NetworkSpec, state: np.ndarray) -> Self:
        """A memory like this one, from the bytes that an `ExampleMemory` keeps."""
        slots = np.reshape(state, (-1, 1 + spec.columns)).astype(np.uint8)
        rows = tuple(slot[1:].tobytes().hex() if slot[0] % 2 else "" for slot in slots)
        return replace(self._holding(rows), owners=tuple((slots[:, 0] // 2).tolist()))

    def _holding(self, rows: tuple[str, ...]) -> Self:
        return replace(self, rows=rows, averaged=self.averaged and rows == self.rows)


def _samples(spec: NetworkSpec, rows: Iterable[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(rows)), np.uint8).reshape(-1, spec.columns)


def _shuffled(samples: np.ndarray) -> np.ndarray:
    return samples[np.random.default_rng(0).permutation(len(samples))]


def _means(spec: NetworkSpec, samples: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` samples, each the mean of five similar but different ones."""
    samples = samples[different_rows(samples)]
    points = np.hstack([samples[:, : spec.inputs].view(np.int8), samples[:, spec.inputs :]])
    return np.rint(points[similar_groups(points, most)].mean(axis=1)).astype(int).astype(np.uint8)
