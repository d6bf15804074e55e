"""Rewrites a GDML file with plain numbers, which ROOT reads as Geant4 would.

Without a word, ROOT takes an unknown name in a formula for 0, 1/2 for 0, `deg` for 1, any density for g/cm3 and a
<Dref> for 0, a loop for one turn, the last <setup> for the default one, and a file that is cut short for a smaller
detector. It also compiles formulas as C++.
"""

import ast
import gzip
import math
import operator
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

CONSTANTS = {"pi": math.pi, "twopi": math.tau, "halfpi": math.pi / 2, "e": math.e}
LENGTHS = {"nm": 1e-6, "um": 1e-3, "mm": 1, "cm": 10, "m": 1e3, "km": 1e6}
ANGLES = {"rad": 1, "radian": 1, "mrad": 1e-3, "deg": math.pi / 180, "degree": math.pi / 180}
MATERIAL_UNITS = {"g/cm3": 1, "mg/cm3": 1e-3, "kg/m3": 1e-3, "g/mole": 1, "g/mol": 1, "kg/mole": 1e3}
FUNCTIONS: dict[str, Callable[..., float]] = {"abs": abs, "min": min, "max": max, "sqrt": math.sqrt, "pow": math.pow}
FUNCTIONS |= {name: getattr(math, name) for name in ("exp", "log", "log10", "sinh", "cosh", "tanh")}
FUNCTIONS |= {name: getattr(math, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2")}
OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
TEXT_ATTRIBUTES = re.compile(r"name|ref|[la]?unit|formula|state|type|vertex\d|version|axis|\{.*")
DEFINITIONS = {"constant", "variable", "quantity", "expression"}
UNNEEDED = {"auxiliary", "userinfo", "matrix", "property", "opticalsurface", "skinsurface", "bordersurface"}
UNSUPPORTED = {"loop", "file", "paramvol"}


def _evaluate(node: ast.expr, names: dict[str, float]) -> float:
    match node:
        case ast.Constant(value=int() | float() as value):
            return float(value)
        case ast.Name(id=name) if name in names:
            return names[name]
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in OPERATORS:
            return OPERATORS[type(sign)](_evaluate(operand, names))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in OPERATORS:
            return OPERATORS[type(sign)](_evaluate(left, names), _evaluate(right, names))
        case ast.Call(func=ast.Name(id=name), args=arguments) if name in FUNCTIONS:
            return FUNCTIONS[name](*(_evaluate(argument, names) for argument in arguments))
    raise ValueError(f"{ast.unparse(node)} is unknown")


def _number(text: str, names: dict[str, float]) -> float:
    try:
        try:
            value = float(text)
        except ValueError:
            value = _evaluate(ast.parse(" ".join(text.replace("^", "**").split()), mode="eval").body, names)
        if not math.isfinite(value):
            raise ValueError("it is not finite")
    except (ValueError, TypeError, SyntaxError, ArithmeticError, RecursionError) as error:
        raise ValueError(f'"{text[:80]}" is no number: {error}') from None
    return value


def _resolve(element: ElementTree.Element, names: dict[str, float]) -> None:
    given = element.attrib
    if element.tag in UNSUPPORTED:
        raise ValueError("ROOT cannot read this; place each volume with a <physvol> of its own, in this file")
    if element.tag in DEFINITIONS:
        value = _number(given.get("value", element.text or ""), names)
        if (unit := (LENGTHS | ANGLES | MATERIAL_UNITS).get(given.get("unit", "mm"))) is not None:
            names[given.get("name", "")] = value * unit
        return
    if element.tag in ("Dref", "atomref"):
        element.tag, given["value"] = element.tag.removesuffix("ref"), given.pop("ref", "")
    if element.tag == "material" and not {"D", "Dref"} & {child.tag for child in element}:
        raise ValueError("it has no density, <D>")
    factor = MATERIAL_UNITS.get(given.pop("unit", "g/cm3")) if element.tag in ("D", "atom") else 1
    if factor is None:
        raise ValueError(f"its unit is none of {', '.join(MATERIAL_UNITS)}")
    for key, text in given.items():
        if not TEXT_ATTRIBUTES.fullmatch(key):
            given[key] = f"{_number(text, names) * factor:.17g}"


def _describe(element: ElementTree.Element) -> str:
    return f"<{' '.join([element.tag, *element.get('name', '').split()])}>"


def _check_unit_keys(root: ElementTree.Element) -> None:
    """Under the wrong key, a unit would be ignored."""
    for elements, wrong, right in (
        ("solids/*", "unit", "lunit or aunit"),
        (".//position", "lunit", "unit"),
        (".//rotation", "aunit", "unit"),
    ):
        for element in root.iterfind(elements):
            if (LENGTHS | ANGLES).get(element.get(wrong, "mm")) != 1:
                raise ValueError(f"{_describe(element)}: its unit must be given as {right}, not as {wrong}")


def write_plain_gdml(path: Path, copy: Path) -> None:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as source:
            root = ElementTree.parse(source).getroot()
    except (EOFError, zlib.error, gzip.BadGzipFile, ElementTree.ParseError) as error:
        hint = "; `xmllint --noent` joins included files into one" if "entity" in str(error) else ""
        raise ValueError(f"cannot be read as XML: {error}{hint}") from None
    if root.find("setup/world") is None:
        raise ValueError("is no GDML: it has no <setup> with a <world>")
    for setup in sorted(root.findall("setup"), key=lambda setup: setup.get("name") != "Default")[1:]:
        root.remove(setup)
    _check_unit_keys(root)
    for parent in root.iter():
        parent[:] = [child for child in parent if child.tag not in UNNEEDED]
    names: dict[str, float] = CONSTANTS | LENGTHS | ANGLES
    for element in root.iterfind("*//*"):
        try:
            _resolve(element, names)
        except ValueError as error:
            raise ValueError(f"{_describe(element)}: {error}") from None
    for parent in root.iterfind("define"):
        parent[:] = [child for child in parent if child.tag not in DEFINITIONS]
    ElementTree.ElementTree(root).write(copy, encoding="utf-8", xml_declaration=True)
