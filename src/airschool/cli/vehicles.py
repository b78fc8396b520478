"""The `vehicle` commands."""

import json
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from airschool.cli import outputs, printing
from airschool.cli.options import AsJson
from airschool.core.errors import InputError
from airschool.vehicles import catalogue

if TYPE_CHECKING:
    from airschool.importers.draft import Draft
    from airschool.vehicles.file import MultirotorFile
    from airschool.vehicles.form import VehicleFile

app = typer.Typer(help="Look at a vehicle, or make a file for your own.", no_args_is_help=True)

Named = Annotated[str, typer.Argument(metavar="NAME|FILE")]
Out = Annotated[Path, typer.Option(metavar="V.toml", help="A new vehicle file.")]


@app.command()
def show(vehicle: Named, as_json: AsJson = False) -> None:
    """Check a vehicle, and show what follows from its numbers."""
    table = table_of(vehicle)  # A wrong name is refused before JAX loads.

    from airschool.importers.doubts import doubts
    from airschool.vehicles import kinds
    from airschool.vehicles.file import MultirotorFile

    file = kinds.parse(table, vehicle)
    show_file(file, doubts(file) if isinstance(file, MultirotorFile) else [], as_json)


@app.command()
def new(
    mass: Annotated[float, typer.Option(help="kg")],
    size: Annotated[float, typer.Option(help="m between opposite rotors")],
    thrust: Annotated[float, typer.Option(help="N from one rotor at full speed")],
    out: Out,
    rotors: Annotated[int, typer.Option(metavar="4|6|8", help="Evenly spaced round the centre.")] = 4,
    as_json: AsJson = False,
) -> None:
    """Start a multirotor's file from its mass, size and thrust alone."""
    from airschool.importers.draft import sketched

    draft = sketched(out.stem, mass, size, thrust, rotors)
    file = draft.finished("your numbers")
    keep(file, draft.notes[1:], out, as_json)  # The first note says what was read, and nothing was.


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="URDF, xacro, SDF, MJCF or l2f JSON.")],
    out: Out,
    arg: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An argument of a xacro file. Repeatable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Convert another simulator's vehicle, and say what had to be assumed."""
    from airschool.importers.vehicles import read

    outputs.refuse_taken(out)
    arguments = {}
    for text in arg or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--arg needs a name and a value, as in --arg namespace=iris, not {text!r}.")
        arguments[name.removesuffix(":")] = value  # xacro's own form is NAME:=VALUE.
    draft = read(file, arguments)
    if draft.rotors:
        keep(draft.finished(str(file)), draft.notes, out, as_json)
    else:
        _keep_unfinished(draft, str(file), out, as_json)


def _keep_unfinished(draft: "Draft", source: str, out: Path, as_json: bool) -> None:
    from airschool.importers.unfinished import unfinished

    text, file, notes = unfinished(draft, source)
    outputs.write(out, text.encode(), quietly=as_json)
    if as_json:
        known = {"name": file.name, "mass": file.mass, "inertia": file.inertia, "rotors": 0}
        print(json.dumps(known | {"notes": notes}))
        return
    printing.quantities(
        {"name": (file.name, ""), "mass": (file.mass, "kg"), "inertia": (file.inertia, "kg m²")}
    )
    for note in notes:
        printing.say(note)


def table_of(vehicle: str) -> dict[str, Any]:
    from airschool.core import tables

    return tables.nest(tables.read_toml(catalogue.find(vehicle)))


def keep(file: "MultirotorFile", notes: list[str], out: Path, as_json: bool, **more: object) -> None:
    outputs.refuse_taken(out)
    text = file.toml(notes)
    written = file.parse(tomllib.loads(text), str(out))  # with its numbers rounded
    written.summary()  # Refuses a vehicle that cannot fly, before anything is written.
    outputs.write(out, text.encode(), quietly=as_json)
    show_file(written, notes, as_json, **more)


def show_file(file: "VehicleFile", notes: list[str], as_json: bool, **more: object) -> None:
    from airschool.vehicles.file import MultirotorFile

    summary = file.summary()
    if as_json:
        print(json.dumps({name: value for name, (value, _) in summary.items()} | {"notes": notes} | more))
        return
    printing.quantities(summary)
    if isinstance(file, MultirotorFile):
        printing.rotors([(*rotor.position[:2], rotor.spin) for rotor in file.rotor], file.centre_of_mass)
    for note in notes:
        printing.say(note)
