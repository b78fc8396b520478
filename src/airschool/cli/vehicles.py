"""The `vehicle` commands."""

import io
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from airschool.cli import outputs, printing
from airschool.cli.options import AsJson
from airschool.vehicles import catalogue

if TYPE_CHECKING:
    from airschool.fitting.logs import Log
    from airschool.fitting.result import FittedValue
    from airschool.vehicles.file import MultirotorFile
    from airschool.vehicles.form import VehicleFile

app = typer.Typer(help="Look at a vehicle, or make a file for your own.", no_args_is_help=True)

Named = Annotated[str, typer.Argument(metavar="NAME|FILE")]
Out = Annotated[Path, typer.Option(metavar="V.toml", help="A new vehicle file.")]
Logs = Annotated[list[Path], typer.Argument(metavar="LOG...", help="CSV, or Crazyflie SD-card logs.")]
Mapped = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="What the columns are, if not a known layout.")
]


@app.command()
def show(vehicle: Named, as_json: AsJson = False) -> None:
    """Check a vehicle, and show what follows from its numbers."""
    from airschool.vehicles import kinds

    _show(kinds.parse(_table(vehicle), vehicle), [], as_json)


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
    _keep(file, draft.notes[1:], out, as_json)  # The first note says what was read, and nothing was.


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="URDF, SDF, MJCF or l2f JSON.")],
    out: Out,
    as_json: AsJson = False,
) -> None:
    """Convert another simulator's vehicle, and say what had to be assumed."""
    from airschool.importers.vehicles import imported

    vehicle, notes = imported(file)
    _keep(vehicle, notes, out, as_json)


@app.command()
def fit(
    logs: Logs,
    mass: Annotated[float | None, typer.Option(metavar="KG", help="As flown. No log holds it.")] = None,
    size: Annotated[
        float | None, typer.Option(metavar="M", help="Between opposite rotors. Guessed if not given.")
    ] = None,
    vehicle: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Start from this, in place of a usual X-shaped quadrotor."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="V.toml", help="A new vehicle file. Without it, none is written.")
    ] = None,
    columns: Mapped = None,
    as_json: AsJson = False,
) -> None:
    """Fit thrust, lags, inertia, yaw torque, drag and the centre of mass to flight logs."""
    from airschool.fitting import fit as fitting
    from airschool.fitting.start import starting_point

    def sketch(mass: float, size: float, thrust: float) -> "MultirotorFile":
        from airschool.importers.draft import sketched

        return sketched((out or logs[0]).stem, mass, size, thrust).finished("your numbers")

    if out:
        outputs.refuse_taken(out)
    start, given = starting_point(_multirotor(vehicle) if vehicle else None, mass, size, sketch)
    log = _log(logs, start, columns)
    result = fitting.fit(start, log)
    notes = [*log.notes, *given, *result.notes]
    if not as_json:
        printing.table([["", "value", "standard error"], *map(_row, result.values)])
    values = {
        each.name: {"value": each.value, "standard_error": each.standard_error, "unit": each.unit}
        for each in result.values
    }
    if out:
        _keep(result.file, notes, out, as_json, fit=values)
    else:
        _show(result.file, [*notes, "No file was written. Give --out V.toml for one."], as_json, fit=values)


@app.command()
def score(
    vehicle: Named,
    logs: Logs,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="A new picture of the errors.")
    ] = None,
    columns: Mapped = None,
    as_json: AsJson = False,
) -> None:
    """Predict a flight open loop, and compare that with holding the state still."""
    from airschool.fitting import score as scoring

    if plot:
        outputs.refuse_taken(plot)
    file = _multirotor(vehicle)
    result = scoring.score(file, _log(logs, file, columns))
    if as_json:
        print(json.dumps(result))
    else:
        printing.say("\n".join(result["notes"]))
        printing.table(scoring.table(result))
    if plot:
        from airschool.pictures import figures

        picture = io.BytesIO()
        figures.of(scoring.charts(result)).savefig(picture, format="png")
        outputs.write(plot, picture.getvalue(), quietly=as_json)


def _table(vehicle: str) -> dict[str, Any]:
    from airschool.core import tables

    return tables.nest(tables.read_toml(catalogue.find(vehicle)))


def _multirotor(vehicle: str) -> "MultirotorFile":
    from airschool.vehicles import kinds
    from airschool.vehicles.file import MultirotorFile

    return cast(MultirotorFile, kinds.parse(_table(vehicle), vehicle, MultirotorFile))


def _row(fitted: "FittedValue") -> list[str]:
    label = f"{fitted.name} ({fitted.unit})" if fitted.unit else fitted.name
    error = "not determined by this log" if fitted.standard_error is None else f"{fitted.standard_error:.1g}"
    return [label, f"{fitted.value:.4g}", error]


def _log(paths: list[Path], file: "MultirotorFile", columns: Path | None) -> "Log":
    from airschool.fitting import layouts
    from airschool.fitting.logs import Log

    layout = layouts.read(columns) if columns else None
    return Log.joined([Log.read(path, len(file.rotor), layout) for path in paths])


def _keep(file: "MultirotorFile", notes: list[str], out: Path, as_json: bool, **more: object) -> None:
    outputs.refuse_taken(out)
    file.summary()  # Refuses a vehicle that cannot fly, before anything is written.
    outputs.write(out, file.toml(notes).encode(), quietly=as_json)
    _show(file, notes, as_json, **more)


def _show(file: "VehicleFile", notes: list[str], as_json: bool, **more: object) -> None:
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
