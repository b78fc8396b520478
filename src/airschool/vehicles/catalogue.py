"""Finding a vehicle by name or path."""

from pathlib import Path

from airschool.core.errors import unknown

PRESETS = Path(__file__).parent / "presets"


def names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def find(vehicle: str | Path) -> Path:
    """The file of a preset, or the user's own. Write `./x500` for a file named like a preset."""
    if isinstance(vehicle, str) and vehicle.lower() in names():
        return PRESETS / f"{vehicle.lower()}.toml"
    path = Path(vehicle).expanduser()
    if path.suffix or len(path.parts) > 1 or path.exists():
        return path
    raise unknown("vehicle", str(vehicle), names())
