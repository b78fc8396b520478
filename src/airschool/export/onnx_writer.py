"""A graph's nodes as ONNX operations."""

import itertools
from typing import Any

import numpy as np

from airschool.export import quantise
from airschool.export.graph import Node

_SAME = {
    name: name.capitalize() for name in ("neg", "abs", "sign", "sqrt", "exp", "log", "tanh", "sin", "cos")
}
_SAME |= {name: name.capitalize() for name in ("floor", "add", "sub", "mul", "div", "pow", "max", "min")}
_SAME |= {"logistic": "Sigmoid", "and": "Mul", "or": "Max"}
_TESTS = {"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"}
FLOAT, BOOL = 1, 9  # ONNX's numbers for these types


class Writer:
    def __init__(self, int8: bool) -> None:
        self.operations: list[tuple[str, list[str], str, dict[str, Any]]] = []
        self.constants: dict[str, np.ndarray] = {}
        self.names: dict[Node, str] = {}
        self._int8, self._numbers = int8, itertools.count()

    def add(self, node: Node) -> None:
        if node.kind == "input":
            self.names[node] = self._op("Reshape", node.detail, [-1])
        elif node.kind != "constant":
            self.names[node] = self._written(node)

    def name(self, node: Node, name: str) -> None:
        """Make it an output of the graph."""
        self.operations.append(("Identity", [self._name(node)], name, {}))

    def _op(self, kind: str, *inputs: Any, **options: Any) -> str:
        """An input is a name, a node or an array."""
        output = f"{kind.lower()}.{next(self._numbers)}"
        self.operations.append((kind, [*map(self._name, inputs)], output, options))
        return output

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, Node) and value.kind != "constant":
            return self.names[value]
        name = f"constant.{next(self._numbers)}"
        array = value.detail if isinstance(value, Node) else np.asarray(value)
        self.constants[name] = array.astype(np.float32) if array.dtype == np.float64 else array
        return name

    def _written(self, node: Node) -> str:
        op, arguments = self._op, node.arguments
        match node.kind:
            case "take":
                starts = np.cumsum([0, *(each.size for each in arguments)])
                return op(
                    "Gather",
                    op("Concat", *arguments, axis=0),
                    [starts[number] + place for number, place in node.detail],
                )
            case "product":
                rows, inner, columns = node.detail
                return op(
                    "Reshape",
                    op(
                        "MatMul",
                        op("Reshape", arguments[0], [rows, inner]),
                        self._matrix(arguments[1], inner, columns),
                    ),
                    [-1],
                )
            case "reduce":
                runs = op("Reshape", arguments[0], [node.size, -1])
                if node.detail == "argmax":
                    return op("Cast", op("ArgMax", runs, axis=1, keepdims=0), to=FLOAT)
                if node.detail == "add":
                    return op("ReduceSum", runs, [1], keepdims=0)
                return op(f"Reduce{_SAME[node.detail]}", runs, axes=[1], keepdims=0)
            case "where":
                return op("Where", op("Cast", arguments[0], to=BOOL), *arguments[1:])
            case "not":
                return op("Sub", 1.0, *arguments)
            case "ne":
                return op("Cast", op("Not", op("Equal", *arguments)), to=FLOAT)
            case "rem":
                return op("Mod", *arguments, fmod=1)
            case "trunc":
                return op("Mul", op("Sign", *arguments), op("Floor", op("Abs", *arguments)))
            case "atan2":
                y, x = arguments
                behind = op("Where", op("Less", x, 0.0), op("Where", op("Less", y, 0.0), -np.pi, np.pi), 0.0)
                return op("Add", op("Atan", op("Div", y, op("Where", op("Equal", x, 0.0), 1e-30, x))), behind)
            case test if test in _TESTS:
                return op("Cast", op(_TESTS[test], *arguments), to=FLOAT)
        return op(_SAME[node.kind], *arguments)

    def _matrix(self, node: Node, *shape: int) -> Any:
        if node.kind != "constant":
            return self._op("Reshape", node, shape)
        weights = node.detail.reshape(shape)
        if self._int8 and (packed := quantise.exactly(weights)):
            return self._op("Mul", self._op("Cast", packed[0], to=FLOAT), packed[1])
        return weights
