"""A traced function as a short list of operations on flat arrays, for C and ONNX to be written from.

Truth values and whole numbers become floats. Whatever only moves numbers about becomes one operation, `take`.
"""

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
from airschool.core.explain import is_users, line_of
from airschool.export.rewrites import REWRITES, batched_product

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
_ARITHMETIC = ("add", "sub", "mul", "div", "rem", "pow", "max", "min", "atan2")
BINARY = (*_ARITHMETIC, "eq", "ne", "lt", "le", "gt", "ge", "and", "or")
_REDUCTIONS = {
    "reduce_sum": "add",
    "reduce_max": "max",
    "reduce_min": "min",
    "reduce_and": "min",
    "reduce_or": "max",
    "argmax": "argmax",
}
_MOVES = {"broadcast_in_dim", "reshape", "squeeze", "slice", "transpose", "rev", "split", "unstack"}
_MOVES |= {"concatenate", "stack", "pad", "tile"}
# These only move numbers too, if the operands at these places, which are indices, are constants.
_INDEXED = {
    "gather": slice(1, 2),
    "scatter": slice(1, 2),
    "dynamic_slice": slice(1, None),
    "dynamic_update_slice": slice(2, None),
}
_SORTING = {"lt_to": "lt", "le_to": "le", "eq_to": "eq"}
_MEANINGFUL = re.compile(r"airschool.(tasks|drones|control|nets|export.step)")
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
    with jax.disable_jit():  # This writes out each pass of a loop.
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


def _frames(equation: Any) -> Sequence[Any]:
    return equation.source_info.traceback.frames if equation.source_info.traceback else ()


def _origin(equation: Any) -> str:
    """The innermost function on the way to it that is more than arithmetic on vectors."""
    named = (frame for frame in _frames(equation) if "<" not in frame.function_name)
    ours = (frame for frame in named if _MEANINGFUL.search(frame.file_name))
    return next((f"{Path(frame.file_name).name}, {frame.function_name}" for frame in ours), "")


def _apply(equation: Any, values: list[Any]) -> list[Any]:
    name, options = equation.primitive.name, equation.params
    if name in ("jit", "pjit", "closed_call", "remat2", "custom_jvp_call", "custom_vjp_call"):
        inner = options.get("jaxpr") or options["call_jaxpr"]
        return _evaluate(getattr(inner, "jaxpr", inner), getattr(inner, "consts", ()), values)
    if not any(isinstance(value, Node) for value in values):
        return _bound(equation, values)
    indices = range(len(values))[_INDEXED.get(name, slice(0))]
    if name in _MOVES or (name in _INDEXED and not any(isinstance(values[place], Node) for place in indices)):
        return _moves(equation, values, indices)
    if name in REWRITES and not (name == "select_n" and len(values) == 3):
        return _rewritten(REWRITES[name], equation, values)
    if name == "dot_general" and options["dimension_numbers"][1][0]:
        return _rewritten(batched_product, equation, values)
    shapes, nodes = [variable.aval.shape for variable in equation.invars], [*map(_node, values)]
    result = equation.outvars[0].aval
    if name == "dot_general":
        return [_product(nodes, shapes, options["dimension_numbers"])]
    if name in _REDUCTIONS:
        runs = _moved(nodes[0], shapes[0], options["axes"], -1)
        return [Node("reduce", result.size, (runs,), _REDUCTIONS[name])]
    broadcast = [
        node
        if node.size == 1
        else _take([node], np.broadcast_to(np.arange(node.size).reshape(shape), result.shape))
        for node, shape in zip(nodes, shapes, strict=True)
    ]
    return [_elementwise(equation, broadcast)]


def _moves(equation: Any, values: list[Any], indices: range) -> list[Node]:
    """The operation itself shows where each number goes, when it is run on their places."""
    nodes: list[Node] = []
    operands = []
    for place, (value, variable) in enumerate(zip(values, equation.invars, strict=True)):
        if place in indices:
            operands.append(value)
        else:
            first = sum(node.size for node in nodes)
            nodes.append(_node(value))
            operands.append(first + np.arange(nodes[-1].size, dtype=np.int32).reshape(variable.aval.shape))
    return [_take(nodes, moved) for moved in _bound(equation, operands, "gather" in equation.primitive.name)]


def _rewritten(rewrite: Callable[..., Any], equation: Any, values: list[Any]) -> list[Any]:
    places = [place for place, value in enumerate(values) if isinstance(value, Node)]

    def function(*unknown: Any) -> list[Any]:
        operands = dict(enumerate(values)) | dict(zip(places, unknown, strict=True))
        return jax.tree.leaves(rewrite(*operands.values(), **equation.params))

    try:
        closed = jax.make_jaxpr(function)(*(equation.invars[place].aval for place in places))
    except NotImplementedError:
        raise _unsupported(equation) from None
    return _evaluate(closed.jaxpr, closed.consts, [values[place] for place in places])


def _unsupported(equation: Any) -> InputError:
    theirs = (
        frame for frame in _frames(equation) if is_users(frame.file_name) and "<" not in frame.file_name
    )
    place = next((f" at {line_of(frame.file_name, frame.line_num, None)}" for frame in theirs), "")
    return InputError(
        f"The flight computer uses the operation `{equation.primitive.name}`{place}, which cannot be "
        "exported. Write it with arithmetic, comparisons, `jnp.where`, sorting, indexing and loops of a "
        "fixed length."
    )


def _elementwise(equation: Any, nodes: list[Node]) -> Node:
    def make(kind: str, *arguments: Any) -> Node:
        return Node(kind, max(_node(each).size for each in arguments), tuple(map(_node, arguments)))

    name, options = _SORTING.get(equation.primitive.name, equation.primitive.name), equation.params
    given, result = equation.invars[0].aval.dtype.kind, equation.outvars[0].aval
    first, whole = nodes[0], result.dtype.kind in "iu"
    if name == "convert_element_type" and result.dtype.kind == "b":
        return make("ne", first, 0)
    if name == "convert_element_type":
        return make("trunc", first) if whole and given == "f" else first
    if name in _COPIES:
        return first
    if name == "select_n" and len(nodes) == 3:
        return make("where", first, nodes[2], nodes[1])
    if name == "integer_pow" and options["y"] == 2:
        return make("mul", first, first)
    if name == "integer_pow":
        return make("pow", first, options["y"])
    if name == "xor" and not whole:
        return make("ne", *nodes)
    if name in UNARY + BINARY and not (whole and name in ("and", "or", "not")):
        return make("trunc", make(name, *nodes)) if whole and name == "div" else make(name, *nodes)
    raise _unsupported(equation)


def _product(nodes: list[Node], shapes: list[Any], numbers: Any) -> Node:
    (left_axes, right_axes), _ = numbers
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


def _bound(equation: Any, values: list[Any], on_places: bool = False) -> list[Any]:
    options = equation.params
    if on_places:  # There is no place to stand for a value from outside the array.
        options = options | {"mode": jax.lax.GatherScatterMode.CLIP, "fill_value": None}
    with jax.ensure_compile_time_eval():
        result = equation.primitive.bind(*values, **options)
    return [*map(np.asarray, result if equation.primitive.multiple_results else [result])]


def _node(value: Any) -> Node:
    if isinstance(value, Node):
        return value
    values = np.asarray(value, np.float32).ravel()
    return Node("constant", values.size, detail=values)
