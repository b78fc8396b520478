"""A policy as an ONNX model. It has the inputs of the C, and its memory goes in and comes out."""

import itertools
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from airschool.core.errors import InputError
from airschool.export import graph, quantise
from airschool.export.graph import Node
from airschool.export.step import Step

OPSET = 17
_SAME = {
    name: name.capitalize()
    for name in (
        "neg",
        "abs",
        "sign",
        "sqrt",
        "exp",
        "log",
        "tanh",
        "sin",
        "cos",
        "floor",
        "add",
        "sub",
        "mul",
        "div",
        "pow",
        "max",
        "min",
    )
}
_SAME |= {"logistic": "Sigmoid", "and": "Mul", "or": "Max"}
_TESTS = {"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"}
_FLOAT, _BOOL = 1, 9  # ONNX's numbers for these types


def model(step: Step, about: str, int8: bool) -> bytes:
    try:
        from onnx import helper, numpy_helper
    except ImportError:
        raise InputError("This needs the onnx extra. In a clone: pip install '.[onnx]'") from None

    def from_zeros(given: Mapping[str, Any]) -> dict[str, Any]:
        """The memory is kept as its change since the start, so a flight begins with zeros."""
        results = step({**given, "memory": given["memory"] + step.fresh})
        following = jnp.where(results["usable"], results["next_memory"] - step.fresh, given["memory"])
        return results | {"next_memory": following}

    outputs, writer = graph.trace(from_zeros, step.sizes()), _Writer(int8)
    for node in graph.ordered([*outputs.values()]):
        writer.add(node)
    outputs = {name: outputs[name] for name in ("command", "next_memory", "usable")}
    meanings = {name: channel.meaning for name, channel in step.inputs.items()}
    meanings |= {
        "memory": "zeros at first, then the last next_memory",
        "usable": "1, or 0 for unusable input",
    }

    def ports(sizes: Mapping[str, int]) -> list[Any]:
        return [
            helper.make_tensor_value_info(name, _FLOAT, [size], meanings.get(name, ""))
            for name, size in sizes.items()
        ]

    operations = writer.operations + [
        ("Identity", [writer.names[node]], name, {}) for name, node in outputs.items()
    ]
    whole = helper.make_graph(
        [helper.make_node(kind, inputs, [output], **options) for kind, inputs, output, options in operations],
        "policy",
        ports(step.sizes()),
        ports({name: node.size for name, node in outputs.items()}),
        [numpy_helper.from_array(values, name) for name, values in writer.constants.items()],
        f"{about}. Run it every {step.controller.task.period} s.",
    )
    return helper.make_model(
        whole, producer_name="airschool", opset_imports=[helper.make_opsetid("", OPSET)], ir_version=8
    ).SerializeToString()


class _Writer:
    def __init__(self, int8: bool) -> None:
        self.operations: list[tuple[str, list[str], str, dict[str, Any]]] = []
        self.constants: dict[str, np.ndarray] = {}
        self.names: dict[Node, str] = {}
        self._int8, self._numbers = int8, itertools.count()

    def add(self, node: Node) -> None:
        if node.kind != "constant":
            self.names[node] = node.detail if node.kind == "input" else self._written(node)

    def _op(self, kind: str, *inputs: Any, **options: Any) -> str:
        """An input is a name, a node or an array."""
        output = f"{kind.lower()}_{next(self._numbers)}"
        self.operations.append((kind, [*map(self._name, inputs)], output, options))
        return output

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, Node) and value.kind != "constant":
            return self.names[value]
        name = f"constant_{next(self._numbers)}"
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
                    return op("Cast", op("ArgMax", runs, axis=1, keepdims=0), to=_FLOAT)
                if node.detail == "add":
                    return op("ReduceSum", runs, [1], keepdims=0)
                return op(f"Reduce{_SAME[node.detail]}", runs, axes=[1], keepdims=0)
            case "where":
                return op("Where", op("Cast", arguments[0], to=_BOOL), *arguments[1:])
            case "not":
                return op("Sub", 1.0, *arguments)
            case "ne":
                return op("Cast", op("Not", op("Equal", *arguments)), to=_FLOAT)
            case "rem":
                return op("Mod", *arguments, fmod=1)
            case "trunc":
                return op("Mul", op("Sign", *arguments), op("Floor", op("Abs", *arguments)))
            case "atan2":
                y, x = arguments
                behind = op("Where", op("Less", x, 0.0), op("Where", op("Less", y, 0.0), -np.pi, np.pi), 0.0)
                return op("Add", op("Atan", op("Div", y, op("Where", op("Equal", x, 0.0), 1e-30, x))), behind)
            case test if test in _TESTS:
                return op("Cast", op(_TESTS[test], *arguments), to=_FLOAT)
        return op(_SAME[node.kind], *arguments)

    def _matrix(self, node: Node, *shape: int) -> Any:
        if node.kind != "constant":
            return self._op("Reshape", node, shape)
        weights = node.detail.reshape(shape)
        if self._int8 and (packed := quantise.exactly(weights)):
            return self._op("Mul", self._op("Cast", packed[0], to=_FLOAT), packed[1])
        return weights
