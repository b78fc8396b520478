"""Settings: each is declared once, on the module that uses it, with its default, range and help."""

import dataclasses
import inspect
import operator
import typing
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, TypeVar

import equinox as eqx
import pydantic

from airschool.core import tables
from airschool.core.errors import InputError, unknown

Configurable = TypeVar("Configurable", bound=eqx.Module)


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("the lower end comes first")
    return span


Span = Annotated[tuple[float, float], pydantic.AfterValidator(_ordered)]  # the two ends of a range


def setting(default: Any, help: str, unit: str = "", *, static: bool | None = None, **limits: Any) -> Any:
    """Declare a field that `--set` can change. `limits` are `gt`, `ge`, `lt`, `le`, `min_length` and
    `max_length`, or `within=(low, high)` for both ends of a `Span`.

    Real numbers are passed to compiled code, so changing one compiles nothing. Anything else, or a
    number marked `static`, shapes the program.
    """
    if static is None:
        static = not all(isinstance(part, float) for part in _parts(default))
    return eqx.field(default=default, static=static, metadata={"help": help, "unit": unit, "limits": limits})


def group(default: eqx.Module, without: tuple[str, ...] = ()) -> Any:
    """Declare a field that holds further settings, reached as `name.setting`, but for those in `without`."""
    return eqx.field(default_factory=lambda: default, metadata={"group": without})


def derived() -> Any:
    """Declare a field that is no setting: it is supplied, or worked out in `__post_init__`."""
    return eqx.field(default=None, repr=False)


class PlainSettings(eqx.Module):
    """Lets a subclass write settings plainly: `height: float = 6.0` declares one, and `duration = 10.0`
    gives an inherited one a new default.
    """

    always_static: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        annotations = inspect.get_annotations(cls)
        for name, default in list(vars(cls).items()):
            inherited = cls.__dataclass_fields__.get(name)
            plain = all(isinstance(part, int | float | str) for part in _parts(default))
            if isinstance(default, dataclasses.Field):
                continue
            if inherited and inherited.metadata.keys() & {"help", "group"}:
                annotations[name] = inherited.type
                if "group" in inherited.metadata:
                    setattr(cls, name, group(default))
                else:
                    setattr(cls, name, dataclasses.field(default=default, metadata=inherited.metadata))
            elif plain and "ClassVar" not in str(annotations.get(name, ClassVar)):
                setattr(cls, name, setting(default, "", static=name in cls.always_static or None))
        cls.__annotations__ = annotations


def declared(module: eqx.Module) -> Iterator[tuple[str, eqx.Module, dataclasses.Field[Any]]]:
    """Every setting below `module`: its dotted key, the module that owns it, and its declaration."""
    for field in dataclasses.fields(module):
        if "group" in field.metadata:
            for key, owner, inner in declared(getattr(module, field.name)):
                if key not in field.metadata["group"]:
                    yield f"{field.name}.{key}", owner, inner
        elif "help" in field.metadata:
            yield field.name, module, field


def values(module: eqx.Module) -> dict[str, Any]:
    return {key: getattr(owner, field.name) for key, owner, field in declared(module)}


def changed(module: eqx.Module) -> dict[str, Any]:
    """The settings whose values are not their defaults."""
    found = {}
    for key, _, field in declared(module):
        name, dot, inner = key.partition(".")
        factory: Any = module.__dataclass_fields__[name].default_factory
        value = operator.attrgetter(key)(module)
        if value != (operator.attrgetter(inner)(factory()) if dot else field.default):
            found[key] = value
    return found


def configure(module: Configurable, changes: Mapping[str, Any], section: str) -> Configurable:
    """A copy of `module` with checked `changes`. `section` leads their keys in messages."""
    known = {key: (owner, field) for key, owner, field in declared(module)}
    checked = {}
    for key, value in changes.items():
        if key not in known:
            raise unknown("setting", f"{section}.{key}", (f"{section}.{name}" for name in known))
        checked[key] = _check(f"{section}.{key}", value, *known[key])
    return _replace(module, checked)


def _parts(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) and value else (value,)


def _check(key: str, value: Any, owner: eqx.Module, field: dataclasses.Field[Any]) -> Any:
    kind = typing.get_type_hints(type(owner), include_extras=True)[field.name]
    limits = dict(field.metadata["limits"])
    if within := limits.pop("within", None):
        end: Any = Annotated[float, pydantic.Field(ge=within[0], le=within[1])]
        kind = Annotated[tuple[end, end], pydantic.AfterValidator(_ordered)]
    limited: Any = Annotated[kind, pydantic.Field(**limits)]
    adapter = pydantic.TypeAdapter(limited, config=pydantic.ConfigDict(allow_inf_nan=False))
    try:
        return adapter.validate_python(value)
    except pydantic.ValidationError as error:
        reason = (
            error.errors()[0]["msg"]
            .removeprefix("Value error, ")
            .replace("Input", "it")
            .replace("Field required", "it has too few values")
        )
        raise InputError(f"{key} cannot be {value!r}: {reason}. {field.metadata['help']}".strip()) from None


def _replace(module: Configurable, changes: Mapping[str, Any]) -> Configurable:
    own = {key: value for key, value in changes.items() if "." not in key}
    for name in {key.partition(".")[0] for key in changes if "." in key}:
        own[name] = _replace(getattr(module, name), tables.section(changes, name))
    return dataclasses.replace(module, **own)
