"""Adders and counters, in the forms that take one logic cell a bit."""

from amaranth.hdl import Cat, Const, Value, ValueLike


def signed_digits(weight: int) -> list[tuple[int, int]]:
    """The fewest (shift, sign) whose `sign << shift` add up to `weight`."""
    digits = []
    for shift in range(abs(weight).bit_length() + 1):
        if weight & 1:
            # 3 is 2 + 1 rather than 4 - 1: as few digits, and nothing to invert.
            sign = weight // 3 if abs(weight) == 3 else 2 - (weight & 3)
            digits.append((shift, sign))
            weight -= sign
        weight >>= 1
    return digits


def negated(value: Value) -> Value:
    """`-value` in its own width and in plain logic, where an adder would need inverters too."""
    return Cat(bit ^ value[:place].any() for place, bit in enumerate(value)).as_signed()


def counted(value: Value, down: Value, moving: ValueLike = 1) -> Value:
    """`value` plus or minus one, while `moving` is high.

    A signal there, in place of the constant, spares the cell that would start the carry chain.
    """
    return (value + Cat(moving, down.replicate(len(value) - 1)))[: len(value)]


def stepped(count: Value, step: ValueLike = 1) -> Value:
    """`count + step`, wrapping. Up to four bits, plain logic is smaller than a carry chain."""
    if len(count) > 4:
        return (count + step)[: len(count)]
    return Cat(count[n] ^ (count[:n].all() & step) for n in range(len(count)))


def stepped_or_loaded(value: Value, step: Value, load: Value, start: Value) -> Value:
    """`start` if `load`, and else `value + step`.

    The sum does not matter during a load, so `load` can share an input of each cell with the adder.
    """
    total = Cat(1, value) + Cat(step, load.replicate(len(value)))  # `step` is the carry in
    # A `Mux` would give each constant bit of `start` a reset of its own, which breaks the chain.
    loading = load.replicate(len(value) + 1)
    return start & loading | total[1:] & ~loading


def reached(count: Value, number: int) -> Value:
    """Whether a count up from zero is at `number`. Only its set bits need to be compared."""
    return (count & number) == number


def below(value: Value, number: int) -> Value:
    """`value < number` in plain logic, which for a constant is smaller than a carry chain."""
    less = Const(0)
    for place, bit in enumerate(value):
        less = ~bit | less if number >> place & 1 else ~bit & less
    return less | (number >> len(value) > 0)


def taken_from(number: int, value: Value) -> Value:
    """`number - value` in plain logic, for a `value` of at most `number`."""
    bits = [*value, *[Const(0)] * number.bit_length()][: number.bit_length()]
    borrows = (~below(value[:n], number % (1 << n) + 1) for n in range(len(bits)))
    return Cat(bit ^ borrow for bit, borrow in zip(bits, borrows, strict=True)) ^ number
