"""A base class that lets users write settings plainly, without `setting` or `group`."""

import dataclasses
import inspect
import operator
from typing import TYPE_CHECKING, Any

import equinox as eqx

from airschool.core import own_code, settings

_COUNT_STEPS = ("period", "duration", "hold")  # These fix the length of loops, so they are never traced.

if TYPE_CHECKING:
    _ModuleType = type
else:
    _ModuleType = type(eqx.Module)


def _inline_names(cls: Any) -> dict[str, str]:
    """Each field of an inline part that can be set, with the name of that part."""
    return {
        inner.name: field.name
        for field in cls.__dataclass_fields__.values()
        if field.metadata.get("inline")
        for inner in dataclasses.fields(settings.default_of(field))
        if _can_be_set(inner)
    }


def _can_be_set(field: dataclasses.Field[Any]) -> bool:
    return settings.is_setting(field) or settings.is_group(field) or "form" in field.metadata


class _PassesInlineSettings(_ModuleType):
    def __call__(cls, *positional: Any, **keywords: Any) -> Any:
        """Makes `Hover(delay=0.03)` give the delay to its drone."""
        for name, part in _inline_names(cls).items():
            if name in keywords:
                whole = keywords.get(part) or settings.default_of(cls.__dataclass_fields__[part])  # type: ignore[attr-defined]
                keywords[part] = dataclasses.replace(whole, **{name: keywords.pop(name)})
        return super().__call__(*positional, **keywords)


if TYPE_CHECKING:
    _Base = eqx.Module
else:

    class _Base(eqx.Module, metaclass=_PassesInlineSettings):
        pass


class Configurable(_Base):
    """In a subclass, `height: float = 6.0` declares a setting, `drone = Drone()` declares a part, and
    `duration = 10.0` gives an inherited setting a new default.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own_code.note(cls)
        annotations, inline = inspect.get_annotations(cls), _inline_names(cls)
        written = {name: value for name, value in vars(cls).items() if not name.startswith("__")}
        for name in written.keys() & inline.keys():
            value = written.pop(name)
            if isinstance(value, dataclasses.Field):
                value = settings.default_of(value)
            part = written.get(inline[name]) or settings.default_of(cls.__dataclass_fields__[inline[name]])
            _refuse_clash(cls, part.__dataclass_fields__[name], value)
            written[inline[name]] = dataclasses.replace(part, **{name: value})
            annotations.pop(name, None)
            delattr(cls, name)
        for name, value in written.items():
            if not isinstance(value, dataclasses.Field):
                _declare(cls, name, value, annotations)
            elif value.metadata.get("inline"):
                for inner in filter(_can_be_set, dataclasses.fields(settings.default_of(value))):
                    setattr(cls, inner.name, property(operator.attrgetter(f"{name}.{inner.name}")))
        cls.__annotations__ = annotations


def _refuse_clash(cls: type, inherited: dataclasses.Field[Any], value: object) -> None:
    if settings.is_group(inherited) and not isinstance(value, eqx.Module):
        name, keys = inherited.name, ", ".join(settings.values(settings.default_of(inherited)))
        hook = f" The hook is `{name}s`." if hasattr(cls, f"{name}s") else ""
        raise TypeError(f"`{name}` is a group of settings ({keys}), so yours needs another name.{hook}")


def _declare(cls: Any, name: str, value: Any, annotations: dict[str, Any]) -> None:
    inherited = cls.__dataclass_fields__.get(name)
    annotated = name in annotations and "ClassVar" not in str(annotations[name])
    if inherited and _can_be_set(inherited):
        _refuse_clash(cls, inherited, value)
        annotations[name] = inherited.type
        default: Any = (
            {"default_factory": lambda: value} if settings.is_group(inherited) else {"default": value}
        )
        setattr(cls, name, dataclasses.field(**default, metadata=inherited.metadata))
    elif isinstance(value, eqx.Module) and any(settings.declared(value)):
        annotations[name] = type(value)
        setattr(cls, name, settings.group(value))
    elif annotated and all(isinstance(part, int | float | str) for part in settings.elements(value)):
        setattr(cls, name, settings.setting(value, "", static=name in _COUNT_STEPS or None))
