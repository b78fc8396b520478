"""Evaluating xacro's `${...}` so that an expression can calculate and do nothing else.

xacro hands them to Python's `eval`, and checks only the outermost names. Every way from there to the rest
of Python goes through an attribute, so here each attribute is looked up by `_attribute` instead.
"""

import ast
from typing import Any

import xacro

from airschool.core.errors import InputError

_LOOK_UP = "__attribute"  # No expression may use a name like this itself.
# `str.format` is left out, as it looks up attributes of its own.
_METHODS = {
    str: "capitalize count endswith find index isdigit join lower lstrip partition removeprefix "
    "removesuffix replace rsplit rstrip split startswith strip title upper zfill",
    dict: "copy get items keys values",
    list: "append copy count extend index pop",
    tuple: "count index",
    float: "is_integer",
}


def evaluate(expression: str, symbols: dict[str, Any], local: Any = None) -> Any:
    """In place of `xacro.safe_eval`."""
    tree = _Guard().visit(ast.parse(expression.strip(), mode="eval"))
    code = compile(ast.fix_missing_locations(tree), "<expression>", "eval")
    symbols.update(__builtins__={_LOOK_UP: _attribute})
    return eval(code, symbols, local)


class _Guard(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id.startswith("__"):
            raise _refusal(node.id)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return ast.Call(ast.Name(_LOOK_UP, ast.Load()), [self.visit(node.value), ast.Constant(node.attr)], [])


def _attribute(owner: Any, name: str) -> Any:
    for kind, methods in _METHODS.items():
        if isinstance(owner, kind) and not isinstance(owner, xacro.Table) and name in methods.split():
            return getattr(owner, name)
    if isinstance(owner, xacro.NameSpace | xacro.YamlDictWrapper) and not name.startswith("__"):
        if name not in owner:
            raise InputError(f"{name!r} is not defined")
        return owner[name]
    raise _refusal(name)


def _refusal(name: str) -> InputError:
    return InputError(f"{name!r} is refused, as a model may calculate but not run code")
