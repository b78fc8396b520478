"""Settings: each is declared once, on the module that uses it, with its default, range and help."""

import dataclasses
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import equinox as eqx
import pydantic

from airschool.core import tables
from airschool.core.errors import InputError, unknown

Role = Literal["world", "policy", "baseline"]


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("the lower end comes first")
    return span


Span = Annotated[tuple[float, float], pydantic.AfterValidator(_ordered)]  # the two ends of a range
Size = Annotated[float, pydantic.Field(ge=0, le=1e6)]
Sizes = tuple[Size, Size, Size]  # one for each axis


def span(value: Any) -> Any:
    """One number stands for the range that holds only itself."""
    return (float(value),) * 2 if isinstance(value, int | float) and not isinstance(value, bool) else value


def setting(
    default: Any,
    help: str,
    unit: str = "",
    *,
    static: bool | None = None,
    key: str | None = None,
    role: Role = "world",
    file_unless: tuple[str, ...] | None = None,
    **limits: Any,
) -> Any:
    """Declare a field that `--set` can change.

    Real numbers are passed to compiled code, so changing one compiles nothing. Anything else, or a number
    marked `static`, shapes the program.

    `key` is its name for `--set`, where that is not the field's. A `role` of "policy" means that a trained
    policy depends on it, so `evaluate` cannot change it, and "baseline" that it chooses the baseline. With
    `file_unless`, any text but those words names a file, of which a run keeps a copy. `limits` are `gt`,
    `ge`, `lt`, `le`, `min_length` and `max_length`, or `within=(low, high)` for both ends of a `Span`.
    """
    if static is None:
        static = not all(isinstance(part, float) for part in elements(default))
    about = {"help": help, "unit": unit, "key": key, "role": role, "words": file_unless, "limits": limits}
    return eqx.field(default=default, static=static, metadata=about)


def group(default: eqx.Module, *, without: tuple[str, ...] = (), inline: bool = False) -> Any:
    """Declare a part that has settings of its own, but for those in `without`.

    Their keys are `name.setting`. Those of an `inline` part are plain `setting`, as if they were its owner's.
    """
    return eqx.field(default_factory=lambda: default, metadata={"without": without, "inline": inline})


def derived() -> Any:
    """Declare a field that is no setting: it is supplied, or worked out in `__post_init__`."""
    return eqx.field(default=None, repr=False)


def aid(default: Any) -> Any:
    """Declare a choice that is no setting, such as which function `practice()` has pay the rewards."""
    return eqx.field(default=default, static=True, repr=False, kw_only=True)


class Declared(NamedTuple):
    """One setting, somewhere below a module."""

    key: str
    path: str  # of attributes, joined by dots
    owner: eqx.Module
    field: dataclasses.Field[Any]

    @property
    def value(self) -> Any:
        return getattr(self.owner, self.field.name)

    @property
    def role(self) -> Role:
        return self.field.metadata["role"]


def is_setting(field: dataclasses.Field[Any]) -> bool:
    return "help" in field.metadata


def is_group(field: dataclasses.Field[Any]) -> bool:
    return "inline" in field.metadata


def default_of(field: dataclasses.Field[Any]) -> Any:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def declared(module: eqx.Module) -> Iterator[Declared]:
    for field in dataclasses.fields(module):
        if is_setting(field):
            yield Declared(field.metadata["key"] or field.name, field.name, module, field)
        elif is_group(field):
            prefix = "" if field.metadata["inline"] else f"{field.name}."
            for inner in declared(getattr(module, field.name)):
                if inner.key not in field.metadata["without"]:
                    yield inner._replace(key=prefix + inner.key, path=f"{field.name}.{inner.path}")


def values(module: eqx.Module) -> dict[str, Any]:
    return {each.key: each.value for each in declared(module)}


def with_role(module: eqx.Module, role: Role) -> set[str]:
    return {each.key for each in declared(module) if each.role == role}


def files(module: eqx.Module) -> dict[str, Path]:
    """The settings that now name a file."""
    return {
        each.key: Path(each.value).expanduser()
        for each in declared(module)
        if each.field.metadata["words"] is not None and each.value not in each.field.metadata["words"]
    }


def changed(module: eqx.Module) -> dict[str, Any]:
    """The settings whose values are not the defaults of its class."""
    fields, found = {field.name: field for field in dataclasses.fields(module)}, {}
    for each in declared(module):
        outermost, *inner = each.path.split(".")
        default = default_of(fields[outermost])
        for name in inner:
            default = getattr(default, name, None)
        if each.value != default:
            found[each.key] = each.value
    return found


def configure[Module: eqx.Module](
    module: Module, changes: Mapping[str, Any], section: str, supplied: Mapping[str, Any] | None = None
) -> Module:
    """A copy of `module` with checked `changes`. `section` leads their keys in messages.

    `supplied` holds, by their paths, values for fields that are no settings.
    """
    known = {each.key: each for each in declared(module)}
    checked = dict(supplied or {})
    for key, value in changes.items():
        if key not in known:
            raise unknown("setting", f"{section}.{key}", (f"{section}.{name}" for name in known))
        checked[known[key].path] = _checked(f"{section}.{key}", value, known[key])
    return replaced(module, checked)


def check(module: eqx.Module, section: str) -> None:
    """Refuses a value that was written in a class, where it would be refused in `--set`."""
    for each in declared(module):
        if each.value != default_of(each.field) or each.owner is module:
            _checked(f"{section}.{each.key}", each.value, each)


def replaced[Module: eqx.Module](module: Module, changes: Mapping[str, Any]) -> Module:
    """A copy with new values at these dotted paths. Each part that changes is set up afresh."""
    own = {path: value for path, value in changes.items() if "." not in path}
    for name in {path.partition(".")[0] for path in changes if "." in path}:
        own[name] = replaced(getattr(module, name), tables.section(changes, name))
    return dataclasses.replace(module, **own)


def elements(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) and value else (value,)


def _checked(key: str, value: Any, declaration: Declared) -> Any:
    about = declaration.field.metadata
    kind = typing.get_type_hints(type(declaration.owner), include_extras=True)[declaration.field.name]
    limits = dict(about["limits"])
    if within := limits.pop("within", None):
        end: Any = Annotated[float, pydantic.Field(ge=within[0], le=within[1])]
        kind = Annotated[tuple[end, end], pydantic.BeforeValidator(span), pydantic.AfterValidator(_ordered)]
    limited: Any = Annotated[kind, pydantic.Field(**limits)]
    adapter = pydantic.TypeAdapter(limited, config=pydantic.ConfigDict(allow_inf_nan=False))
    try:
        return adapter.validate_python(value)
    except pydantic.ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        reason = reason.replace("Input", "it").replace("Field required", "it has too few values")
        raise InputError(f"{key} cannot be {value!r}: {reason}. {about['help']}".strip()) from None
