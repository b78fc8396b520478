"""The body of a C function, from a graph."""

import itertools
import re
import textwrap
from collections.abc import Mapping

import numpy as np

from airschool.export import quantise
from airschool.export.graph import Node, ordered

# Comparisons stand in for fmaxf and fminf, which are library calls on a Cortex-M4.
EXPRESSIONS = {
    "neg": "-{0}",
    "sign": "(float)(({0} > 0.0f) - ({0} < 0.0f))",
    "logistic": "1.0f / (1.0f + expf(-{0}))",
    "not": "(float)({0} == 0.0f)",
    "abs": "fabsf({0})",
    "rem": "fmodf({0}, {1})",
    "max": "{0} > {1} ? {0} : {1}",
    "min": "{0} < {1} ? {0} : {1}",
    "and": "{0} * {1}",
    "or": "(float)({0} + {1} > 0.0f)",
    "where": "{0} != 0.0f ? {1} : {2}",
    **{name: f"{name}f({{0}})" for name in ("sqrt", "exp", "log", "tanh", "sin", "cos", "floor", "trunc")},
    **{name: f"{name}f({{0}}, {{1}})" for name in ("pow", "atan2")},
    **{
        name: f"{{0}} {sign} {{1}}" for name, sign in {"add": "+", "sub": "-", "mul": "*", "div": "/"}.items()
    },
    **{
        name: f"(float)({{0}} {sign} {{1}})"
        for name, sign in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items()
    },
}


def literal(value: float) -> str:
    text = str(np.float32(value))
    text = f"{text}f" if np.isfinite(value) else text.replace("inf", "INFINITY").replace("nan", "NAN")
    return f"({text})" if text.startswith("-") else text


def table(values: np.ndarray, indent: int = 4) -> str:
    texts = (
        map(str, values.ravel())
        if values.dtype.kind == "i"
        else (literal(each).strip("()") for each in values.ravel())
    )
    return textwrap.fill(
        ", ".join(texts),
        110,
        initial_indent=" " * indent,
        subsequent_indent=" " * indent,
        break_on_hyphens=False,
    )


class CFunction:
    """Single numbers become local constants. Arrays go in static scratch space, to spare the stack."""

    def __init__(self, outputs: Mapping[str, Node], inputs: Mapping[str, str], int8: bool) -> None:
        """`outputs` and `inputs` give the C arrays that they are written to and read from."""
        self.tables: list[str] = []
        self.scratch: list[str] = []
        self.lines: list[str] = []
        self.table_bytes = self.scratch_bytes = self.multiply_adds = self.operations = 0
        self._int8, self._numbers = int8, itertools.count(1)
        self._arrays: dict[Node, str] = {}  # a C expression that can be indexed
        self._scalars: dict[Node, str] = {}  # one that stands for every element
        self._inline: dict[Node, str] = {}  # an expression that is written out where it is used
        self._origin, nodes = "", ordered([*outputs.values()])
        self._users = {node: list[Node]() for node in nodes}
        for node in nodes:
            for argument in node.arguments:
                self._users[argument].append(node)
        self._outputs = {*outputs.values()}
        for node in nodes:
            written = len(self.lines)
            if node.kind == "input":
                self._arrays[node] = inputs[node.detail]
            elif node.kind != "constant":
                getattr(
                    self, f"_{node.kind}" if node.kind in ("take", "product", "reduce") else "_elementwise"
                )(node)
            if len(self.lines) > written and node.origin not in ("", self._origin):
                self._origin = node.origin
                self.lines[written:written] = ["", f"/* {node.origin} */"]
        self.lines.append("")
        for target, node in outputs.items():
            self.lines.append(_loop("i", node.size, f"{target}[i] = {self._at(node, 'i')};"))

    def _at(self, node: Node, index: int | str) -> str:
        if node.kind == "constant" and (isinstance(index, int) or (node.detail == node.detail[0]).all()):
            return literal(node.detail[index if isinstance(index, int) else 0])
        if node.kind == "constant" and node not in self._arrays:
            self._arrays[node] = self._table("constants", node.detail)
        return (
            self._inline.get(node)
            or self._scalars.get(node)
            or f"{self._arrays[node]}[{index if node.size > 1 else 0}]"
        )

    def _table(self, role: str, values: np.ndarray) -> str:
        name, kind = (
            f"{role}_{next(self._numbers)}",
            {"float32": "float", "int8": "signed char", "int32": "int"},
        )
        self.tables.append(
            f"static const {kind[values.dtype.name]} {name}[{values.size}] = {{\n{table(values)}\n}};"
        )
        self.table_bytes += values.nbytes
        return name

    def _space(self, node: Node) -> str:
        name = f"{node.kind}_{next(self._numbers)}"
        self.scratch.append(f"float {name}[{node.size}];")
        self.scratch_bytes += 4 * node.size
        self._arrays[node] = f"scratch.{name}"
        return self._arrays[node]

    def _elementwise(self, node: Node) -> None:
        expression = EXPRESSIONS[node.kind].format(*(self._at(each, "i") for each in node.arguments))
        self.operations += node.size
        if self._is_brief(node, expression):
            self._inline[node] = (
                expression if re.fullmatch(r"\w+\([^()]*\)", expression) else f"({expression})"
            )
        elif "[i]" in expression:
            self.lines.append(_loop("i", node.size, f"{self._space(node)}[i] = {expression};"))
        else:
            self._scalars[node] = f"v{next(self._numbers)}"
            self.lines.append(f"const float {self._scalars[node]} = {expression};")

    def _is_brief(self, node: Node, expression: str) -> bool:
        """Whether it is short, and would be worked out just once if written into its one use."""
        if node in self._outputs or len(self._users[node]) != 1 or len(expression) > 45:
            return False
        (user,) = self._users[node]
        return user.size == node.size and user.kind in EXPRESSIONS and user.kind not in ("max", "min", "sign")

    def _take(self, node: Node) -> None:
        source, places = node.arguments[0], np.array([place for _, place in node.detail], np.int32)
        if len(node.arguments) == 1 and (source in self._scalars or (places == places[0]).all()):
            self._scalars[node] = self._at(source, int(places[0]))
        elif len(node.arguments) == 1 and (np.diff(places) == 1).all():
            self._arrays[node] = f"({self._arrays[source]} + {places[0]})"
        elif len(node.arguments) == 1:
            picked = self._at(source, f"{self._table('places', places)}[i]")
            self.lines.append(_loop("i", node.size, f"{self._space(node)}[i] = {picked};"))
        else:
            space = self._space(node)
            for (number, shift), run in itertools.groupby(
                enumerate(node.detail), lambda each: (each[1][0], each[1][1] - each[0])
            ):
                first, *rest = (index for index, _ in run)
                if rest:
                    copied = self._at(node.arguments[number], f"{first + shift} + i")
                    self.lines.append(_loop("i", 1 + len(rest), f"{space}[{first} + i] = {copied};"))
                else:
                    self.lines.append(
                        f"{space}[{first}] = {self._at(node.arguments[number], first + shift)};"
                    )

    def _product(self, node: Node) -> None:
        (left, right), (rows, inner, columns), scale = node.arguments, node.detail, ""
        row = "r * {} + ".format if rows > 1 else lambda _: ""
        if right.kind == "constant":
            # Stored by column, so that each sum runs along memory.
            weights = right.detail.reshape(inner, columns)
            if self._int8 and (packed := quantise.exactly(weights)):
                weights, scale = packed[0], f" * {self._table('scales', packed[1])}[j]"
            cast = "(float)" if scale else ""
            factor = f"{cast}{self._table('weights', weights.T)}[j * {inner} + k]"
        else:
            factor = self._at(right, f"k * {columns} + j")
        body = [
            "float sum = 0.0f;",
            _loop("k", inner, f"sum += {self._at(left, row(inner) + 'k')} * {factor};"),
            f"{self._space(node)}[{row(columns)}j] = sum{scale};",
        ]
        loop = _loop("j", columns, *body)
        self.lines.append(_loop("r", rows, loop) if rows > 1 else loop)
        self.multiply_adds += rows * inner * columns

    def _reduce(self, node: Node) -> None:
        (values,) = node.arguments
        run = values.size // node.size
        first, each = (
            self._at(values, f"i * {run}{offset}" if node.size > 1 else offset[3:] or "0")
            for offset in ("", " + k")
        )
        space = self._space(node)
        if node.detail == "argmax":
            start, update = (
                f"float best = {first}, result = 0.0f;",
                f"if ({each} > best) {{ best = {each}; result = (float)k; }}",
            )
        else:
            start, update = (
                f"float result = {first};",
                f"result = {EXPRESSIONS[node.detail].format('result', each)};",
            )
        self.lines.append(
            _loop("i", node.size, start, _loop("k", run, update, first=1), f"{space}[i] = result;")
        )
        self.operations += values.size


def _loop(index: str, count: int, *body: str, first: int = 0) -> str:
    head = f"for (int {index} = {first}; {index} < {count}; {index}++)"
    if len(body) == 1 and "\n" not in body[0]:
        return f"{head} {body[0]}"
    return "\n".join([f"{head} {{", textwrap.indent("\n".join(body), "    "), "}"])
