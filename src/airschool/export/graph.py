"""A traced function as a short list of operations on flat arrays, for C and ONNX to be written from.

This is the only module that reads JAX's own representation. Truth values and whole numbers become
floats, and whatever only moves numbers about becomes one operation, `take`.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from airschool.core.errors import InputError

UNARY = (
    "neg",
    "abs",
    "sign",
    "sqrt",
    "exp",
    "log",
    "tanh",
    "logistic",
    "sin",
    "cos",
    "floor",
    "trunc",
    "not",
)
BINARY = (
    "add",
    "sub",
    "mul",
    "div",
    "rem",
    "pow",
    "max",
    "min",
    "atan2",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "and",
    "or",
)
_REDUCTIONS = {
    "reduce_sum": "add",
    "reduce_max": "max",
    "reduce_min": "min",
    "reduce_and": "min",
    "reduce_or": "max",
    "argmax": "argmax",
}
_MOVES = (
    "broadcast_in_dim",
    "reshape",
    "squeeze",
    "slice",
    "transpose",
    "rev",
    "split",
    "unstack",
    "concatenate",
    "stack",
    "pad",
    "tile",
)
_MEANINGFUL = re.compile(r"airschool.(tasks|control|nets|export.step)")
_COPIES = ("stop_gradient", "copy", "copy_p")


@dataclasses.dataclass(eq=False)
class Node:
    """Where sizes differ, an argument of size 1 is used for every element.

    | `kind`            | `detail`                                                         |
    | input, constant   | its name; its values                                             |
    | take              | for each element, an argument's number and a place in it         |
    | product           | (rows, inner, columns), for the first argument times the second  |
    | reduce            | add, max, min or argmax, over each of `size` equal runs          |
    | where, or one of `UNARY` and `BINARY`                                                |
    """

    kind: str
    size: int
    arguments: tuple[Node, ...] = ()
    detail: Any = None
    origin: str = ""  # the Python function that it comes from
    number: int = dataclasses.field(default_factory=itertools.count().__next__)  # the order of making


def trace(function: Callable[..., Mapping[str, Any]], sizes: Mapping[str, int]) -> dict[str, Node]:
    """`function` takes a dictionary of flat arrays of these sizes, and returns another."""
    examples = {name: np.zeros(size, np.float32) for name, size in sizes.items()}
    closed, results = jax.make_jaxpr(function, return_shape=True)(examples)
    inputs = [Node("input", sizes[name], detail=name) for name in sorted(sizes)]
    outputs = _evaluate(closed.jaxpr, closed.consts, inputs)
    return dict(zip(sorted(results), map(_node, outputs), strict=True))


def ordered(outputs: Sequence[Node]) -> list[Node]:
    """The nodes that these depend on, in the order of the Python that made them."""
    needed, pending = set[Node](), [*outputs]
    while pending:
        if (node := pending.pop()) not in needed:
            needed.add(node)
            pending += node.arguments
    return sorted(needed, key=lambda node: node.number)


def _evaluate(jaxpr: Any, constants: Sequence[Any], arguments: Sequence[Any]) -> list[Any]:
    """A value is a node, or an array if it depends on no input."""
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

    def read(variable: Any) -> Any:
        return np.asarray(variable.val, variable.aval.dtype) if hasattr(variable, "val") else values[variable]

    for equation in jaxpr.eqns:
        arguments = [*map(read, equation.invars)]
        for variable, result in zip(equation.outvars, _apply(equation, arguments), strict=True):
            values[variable] = result
            if isinstance(result, Node):
                result.origin = result.origin or _origin(equation)
    return [*map(read, jaxpr.outvars)]


def _origin(equation: Any) -> str:
    """The innermost function on the way to it that is more than arithmetic on vectors."""
    frames = equation.source_info.traceback.frames if equation.source_info.traceback else ()
    ours = (
        frame for frame in frames if _MEANINGFUL.search(frame.file_name) and "<" not in frame.function_name
    )
    return next((f"{Path(frame.file_name).name}, {frame.function_name}" for frame in ours), "")


def _apply(equation: Any, values: list[Any]) -> list[Any]:
    name, options = equation.primitive.name, equation.params
    if name in ("jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call"):
        inner = options.get("jaxpr") or options["call_jaxpr"]
        return _evaluate(getattr(inner, "jaxpr", inner), getattr(inner, "consts", ()), values)
    if not any(isinstance(value, Node) for value in values):
        return _bound(equation, values)
    shapes, nodes = [variable.aval.shape for variable in equation.invars], [*map(_node, values)]
    if name in _MOVES:
        # The operation itself shows where each number goes, when it is run on their places.
        ends = np.cumsum([node.size for node in nodes])
        places = (
            np.arange(end - node.size, end, dtype=np.int32).reshape(shape)
            for node, end, shape in zip(nodes, ends, shapes, strict=True)
        )
        return [_take(nodes, moved) for moved in _bound(equation, [*places])]
    result = equation.outvars[0].aval
    if name == "dot_general":
        return [_product(nodes, shapes, options["dimension_numbers"])]
    if name in _REDUCTIONS:
        runs = _moved(nodes[0], shapes[0], options["axes"], -1)
        return [Node("reduce", result.size, (runs,), _REDUCTIONS[name])]
    spread = [
        node
        if node.size == 1
        else _take([node], np.broadcast_to(np.arange(node.size).reshape(shape), result.shape))
        for node, shape in zip(nodes, shapes, strict=True)
    ]
    return [_elementwise(name, options, spread, equation.invars[0].aval.dtype.kind, result)]


def _elementwise(name: str, options: Mapping[str, Any], nodes: list[Node], given: str, result: Any) -> Node:
    def make(kind: str, *arguments: Any) -> Node:
        return Node(kind, max(_node(each).size for each in arguments), tuple(map(_node, arguments)))

    first, whole = nodes[0], result.dtype.kind in "iu"
    if name == "convert_element_type" and result.dtype.kind == "b":
        return make("ne", first, 0)
    if name == "convert_element_type":
        return make("trunc", first) if whole and given == "f" else first
    if name in _COPIES:
        return first
    if name == "select_n" and len(nodes) == 3:
        return make("where", first, nodes[2], nodes[1])
    if name == "square" or (name == "integer_pow" and options["y"] == 2):
        return make("mul", first, first)
    if name == "integer_pow":
        return make("pow", first, options["y"])
    if name == "rsqrt":
        return make("div", 1, make("sqrt", first))
    if name == "atan":
        return make("atan2", first, 1)
    if name in UNARY + BINARY and not (whole and name in ("and", "or", "not")):
        return make("trunc", make(name, *nodes)) if whole and name == "div" else make(name, *nodes)
    raise InputError(
        f"The task's on-board code uses the operation `{name}`, which cannot be exported. Write its "
        "`observation`, `features`, `command` and `remember` with arithmetic, `jnp.where` and fixed indices."
    )


def _product(nodes: list[Node], shapes: list[Any], numbers: Any) -> Node:
    (left_axes, right_axes), (batch, _) = numbers
    if batch:
        raise InputError("The task's on-board code multiplies batches of matrices, which cannot be exported.")
    inner = math.prod(shapes[0][axis] for axis in left_axes)
    left, right = _moved(nodes[0], shapes[0], left_axes, -1), _moved(nodes[1], shapes[1], right_axes, 0)
    rows, columns = left.size // inner, right.size // inner
    return Node("product", rows * columns, (left, right), (rows, inner, columns))


def _moved(node: Node, shape: tuple[int, ...], axes: Sequence[int], end: int) -> Node:
    """With these axes first (0) or last (-1)."""
    places = range(len(axes)) if end == 0 else range(-len(axes), 0)
    return _take([node], np.moveaxis(np.arange(node.size).reshape(shape), axes, places))


def _take(nodes: Sequence[Node], places: Any) -> Node:
    """From places in the nodes laid end to end. It looks through any earlier `take`."""
    elements = [each for node in nodes for each in _elements(node)]
    chosen = [elements[place] for place in np.ravel(places)]
    sources = [*dict.fromkeys(node for node, _ in chosen)]
    if all(node.kind == "constant" for node in sources):
        return _node([node.detail[place] for node, place in chosen])
    if len(sources) == 1 and [place for _, place in chosen] == [*range(sources[0].size)]:
        return sources[0]
    numbers = {node: number for number, node in enumerate(sources)}
    return Node("take", len(chosen), tuple(sources), [(numbers[node], place) for node, place in chosen])


def _elements(node: Node) -> list[tuple[Node, int]]:
    if node.kind == "take":
        return [(node.arguments[number], place) for number, place in node.detail]
    return [(node, place) for place in range(node.size)]


def _bound(equation: Any, values: list[Any]) -> list[Any]:
    with jax.ensure_compile_time_eval():
        result = equation.primitive.bind(*values, **equation.params)
    return [*map(np.asarray, result if equation.primitive.multiple_results else [result])]


def _node(value: Any) -> Node:
    if isinstance(value, Node):
        return value
    values = np.asarray(value, np.float32).ravel()
    return Node("constant", values.size, detail=values)
