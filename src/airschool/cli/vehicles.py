"""The `vehicle` commands."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from airschool.cli import outputs, printing
from airschool.cli.options import AsJson
from airschool.vehicles import catalogue

if TYPE_CHECKING:
    from airschool.vehicles.file import MultirotorFile
    from airschool.vehicles.form import VehicleFile

app = typer.Typer(help="Look at a vehicle, or make a file for your own.", no_args_is_help=True)

Named = Annotated[str, typer.Argument(metavar="NAME|FILE")]
Out = Annotated[Path, typer.Option(metavar="V.toml", help="A new vehicle file.")]


@app.command()
def show(vehicle: Named, as_json: AsJson = False) -> None:
    """Check a vehicle, and show what follows from its numbers."""
    from airschool.vehicles import kinds

    show_file(kinds.parse(table_of(vehicle), vehicle), [], as_json)


@app.command()
def new(
    mass: Annotated[float, typer.Option(help="kg")],
    size: Annotated[float, typer.Option(help="m between opposite rotors")],
    thrust: Annotated[float, typer.Option(help="N from one rotor at full speed")],
    out: Out,
    as_json: AsJson = False,
) -> None:
    """Start a quadrotor's file from its mass, size and thrust alone."""
    from airschool.importers.draft import sketched

    draft = sketched(out.stem, mass, size, thrust)
    file = draft.finished("your numbers")
    keep(file, draft.notes[1:], out, as_json)  # The first note says what was read, and nothing was.


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="URDF, SDF, MJCF or l2f JSON.")],
    out: Out,
    as_json: AsJson = False,
) -> None:
    """Convert another simulator's vehicle, and say what had to be assumed."""
    from airschool.importers.vehicles import imported

    vehicle, notes = imported(file)
    keep(vehicle, notes, out, as_json)


def table_of(vehicle: str) -> dict[str, Any]:
    from airschool.core import tables

    return tables.nest(tables.read_toml(catalogue.find(vehicle)))


def keep(file: "MultirotorFile", notes: list[str], out: Path, as_json: bool, **more: object) -> None:
    outputs.refuse_taken(out)
    file.summary()  # Refuses a vehicle that cannot fly, before anything is written.
    outputs.write(out, file.toml(notes).encode(), quietly=as_json)
    show_file(file, notes, as_json, **more)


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
