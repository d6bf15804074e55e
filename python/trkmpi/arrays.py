"""Turns what a user or a file gives into a column of one type, without changing any value but by rounding a float."""

from math import prod
from numbers import Real
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
LARGEST_EXACT_FLOAT = 2.0**53


class Column(NamedTuple):
    """A column's type, and the shape of one row."""

    dtype: DTypeLike
    row: tuple[int, ...] = ()
    required: bool = True


def check_type(name: str, given: object, kind: type) -> None:
    if not isinstance(given, kind):
        raise TypeError(f"{name} must be a trkmpi.{kind.__name__}, not {type(given).__name__}")


def refuse(name: str, values: Array, bad: Array, dtype: DTypeLike) -> NoReturn:
    place = np.unravel_index(np.argmax(bad), values.shape)
    kind: np.dtype[Any] = np.dtype(dtype)
    if kind.kind == "f":
        wanted = f"a number that {kind} can hold"
    else:
        wanted = f"an exact integer from {np.iinfo(kind).min} to {np.iinfo(kind).max}"
    raise ValueError(f"{name}{f': row {place[0]}' if place else ''} is {values[place]}, which is not {wanted}")


def objects_as(name: str, values: Array, dtype: np.dtype[Any]) -> Array:
    """Python's own numbers, or a pandas column that may have gaps."""
    is_integer = dtype.kind != "f"
    limits: Any = np.iinfo(dtype) if is_integer else np.finfo(dtype)
    low, high = int(limits.min), int(limits.max)

    def fits(value: Any) -> bool:
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, Real):
            return False
        number: Any = value
        if is_integer:
            is_exact = isinstance(number, int) or (abs(number) <= LARGEST_EXACT_FLOAT and number % 1 == 0)
            return bool(is_exact and low <= number <= high)
        return bool(not abs(number) > high or abs(number) == np.inf)

    bad = ~np.array([fits(value) for value in values.flat], bool)
    if bad.any():
        refuse(name, values, bad, dtype)
    return values.astype(dtype)


def as_type(name: str, given: Any, dtype: DTypeLike) -> Array:
    """An array of any shape. One that already has the type is not copied."""
    kind: np.dtype[Any] = np.dtype(dtype)
    if isinstance(given, np.ma.MaskedArray) and np.any(given.mask):
        raise ValueError(f"{name}: row {np.argwhere(np.atleast_1d(given.mask))[0, 0]} is masked")
    try:
        values = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None
    if values.dtype == kind:
        return values
    if isinstance(given, list | tuple) and kind == np.uint64 and values.dtype.kind == "f":
        values = np.array(given, object)  # NumPy rounds a list that has integers on both sides of 2^63
    if values.dtype.kind == "O":
        return objects_as(name, values, kind)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {values.dtype}, not plain numbers")
    with np.errstate(over="ignore", invalid="ignore"):
        result = values.astype(kind, order="C")
        if np.can_cast(values.dtype, kind):
            return result
        if kind.kind == "f":
            bad = np.isinf(result) & np.isfinite(values)
        elif values.dtype.kind == "f":
            bad = (result != values) | (abs(values) > np.float64(LARGEST_EXACT_FLOAT)) | np.isinf(values)
        else:
            limits, own = np.iinfo(kind), np.iinfo(values.dtype)
            low, high = map(values.dtype.type, (max(limits.min, own.min), min(limits.max, own.max)))
            bad = (values < low) | (values > high)
    if bad.any():
        refuse(name, values, bad, kind)
    return result


def as_column(name: str, given: Any, column: Column, rows: int | None = None) -> Array:
    """Contiguous, as C takes it. Like the program, it counts a row's values and ignores how they are nested."""
    if type(given) is np.ndarray and given.dtype == column.dtype and given.ndim and given.shape[1:] == column.row:
        flags = given.flags  # the usual case, which must take no more than a microsecond
        if flags.c_contiguous and flags.aligned and rows in (None, len(given)):
            return given
    values = as_type(name, given, column.dtype)
    if values.ndim == 0:
        raise ValueError(f"{name} is a single value, not an array")
    if rows is not None and len(values) != rows:
        raise ValueError(f"{name} has {len(values)} rows, but should have {rows}")
    if values.size != len(values) * prod(column.row):
        raise ValueError(f"{name} has {prod(values.shape[1:])} values a row, but should have {prod(column.row)}")
    return np.require(values, requirements=["C", "A"]).reshape(len(values), *column.row)


def as_row(name: str, given: Any, column: Column) -> Array:
    values = as_type(name, given, column.dtype)
    if values.size != prod(column.row):
        raise ValueError(f"{name} has {values.size} values, but should have {prod(column.row)}")
    return np.require(values, requirements=["C", "A"]).reshape(column.row)


def spread(name: str, given: Any, column: Column, rows: int) -> Array:
    """As `as_column`, but a single number, or a single row, stands for all rows."""
    values = as_type(name, given, column.dtype)
    if values.shape in ((), column.row):
        values = np.broadcast_to(values, (rows, *column.row))
    return as_column(name, values, column, rows)


def as_offsets(name: str, given: Any, rows: int, owners: int | None = None) -> Array:
    """Owner i has rows offsets[i] up to offsets[i + 1]. None gives all rows to one owner."""
    offsets = as_column(name, [0, rows] if given is None else given, Column("u8"))
    if owners is not None and len(offsets) != owners + 1:
        raise ValueError(f"{name} must have {owners + 1} values, from 0 to {rows}")
    if len(offsets) == 0 or offsets[0] != 0 or offsets[-1] != rows:
        ends = f"goes from {offsets[0]} to {offsets[-1]}" if len(offsets) else "is empty"
        raise ValueError(f"{name} {ends}, but must go from 0 to {rows}, the number of rows")
    falls = offsets[1:] < offsets[:-1]
    if falls.any():
        row = int(np.argmax(falls))
        raise ValueError(f"{name} falls from {offsets[row]} to {offsets[row + 1]} at row {row}")
    return offsets


def as_table(what: str, given: dict[str, Any], columns: dict[str, Column]) -> dict[str, Array]:
    """Columns of one length, in the order of `columns`. None stands for one that is absent."""
    unknown = [name for name in given if name not in columns and given[name] is not None]
    missing = [name for name, column in columns.items() if column.required and given.get(name) is None]
    if unknown or missing:
        fault = f"have no column `{unknown[0]}`" if unknown else f"need the column `{missing[0]}`"
        raise ValueError(f"{what} {fault}; their columns are {', '.join(columns)}")
    table: dict[str, Array] = {}
    rows = None
    for name, column in columns.items():
        if given.get(name) is not None:
            table[name] = as_column(f"{what}/{name}", given[name], column, rows)
            rows = len(table[name])
    return table
