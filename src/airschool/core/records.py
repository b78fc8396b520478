"""Records with named fields, to which a subclass of a task can add its own."""

from annotationlib import Format, get_annotations
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

import jax


class MissingField(AttributeError):
    """A record was asked for a field that it does not have."""


@dataclass_transform(kw_only_default=True, eq_default=False)
class Record:
    """Named values that never change, and that compiled code can carry.

    A subclass annotates the fields that it must have. `record | {"name": value}` is a copy with that field
    changed or added, and any further keyword to the constructor adds one too.
    """

    _declared: ClassVar[dict[str, Any]] = {}  # each annotated field's default, or `...` if it has none

    def __init_subclass__(cls) -> None:
        own = [
            name
            for name, kind in get_annotations(cls, format=Format.FORWARDREF).items()
            if "ClassVar" not in str(kind)
        ]
        cls._declared = cls._declared | {name: vars(cls).get(name, ...) for name in own}
        _register(cls)

    def __init__(self, **fields: Any) -> None:
        vars(self).update(self._declared | fields)
        if missing := [name for name, value in vars(self).items() if value is ...]:
            raise TypeError(f"{type(self).__name__} needs a value for {', '.join(missing)}")

    def __or__(self, changes: Mapping[str, Any]) -> Self:
        return type(self)(**(vars(self) | dict(changes)))

    def _replace(self, **changes: Any) -> Self:
        """The same as `|`, for code that treats it as a NamedTuple."""
        return self | changes

    def _added(self) -> dict[str, Any]:
        """The fields that its class does not declare."""
        return {name: value for name, value in vars(self).items() if name not in self._declared}

    def __setattr__(self, name: str, value: Any) -> None:
        raise TypeError(f'a record never changes. Make a new one: `record | {{"{name}": value}}`')

    if not TYPE_CHECKING:  # Type checkers would take this to mean that any field exists.

        def __getattr__(self, name: str) -> Any:
            raise MissingField(
                f"this {type(self).__name__} has no field {name!r}, only {', '.join(vars(self))}. Add it "
                f'where the record is made, with `| {{"{name}": value}}`'
            )

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    def _flatten(self) -> tuple[Iterable[tuple[Any, Any]], Hashable]:
        # Added fields are sorted, so that the order in which they were added does not change the form.
        names = (*self._declared, *sorted(vars(self).keys() - self._declared.keys()))
        return keyed(self, names), names

    @classmethod
    def _unflatten(cls, names: Any, values: Iterable[Any]) -> Self:
        record = object.__new__(cls)
        vars(record).update(zip(names, values, strict=True))
        return record


def keyed(record: Record, names: Iterable[str]) -> list[tuple[Any, Any]]:
    return [(jax.tree_util.GetAttrKey(name), vars(record)[name]) for name in names]


def _register(kind: type[Record]) -> None:
    jax.tree_util.register_pytree_with_keys(kind, kind._flatten, kind._unflatten)


_register(Record)
