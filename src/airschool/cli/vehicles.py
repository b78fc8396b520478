"""The `vehicle` commands."""

import io
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from airschool.cli import outputs, printing
from airschool.cli.options import AsJson
from airschool.vehicles import catalogue

if TYPE_CHECKING:
    from airschool.fitting.logs import Log
    from airschool.vehicles.file import MultirotorFile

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
    _show(_opened(vehicle), [], as_json)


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
    _keep(draft.finished("your numbers"), draft.notes[1:], out, as_json)


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="URDF, SDF, MJCF or l2f JSON.")],
    out: Out,
    as_json: AsJson = False,
) -> None:
    """Convert another simulator's vehicle, and say what had to be assumed."""
    from airschool.importers.vehicles import imported

    _keep(*imported(file), out, as_json)


@app.command()
def fit(
    logs: Logs,
    out: Out,
    vehicle: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="The starting point, with the right rotor positions.")
    ] = "crazyflie",
    mass: Annotated[float | None, typer.Option(help="kg as flown, if not that vehicle's.")] = None,
    columns: Mapped = None,
    as_json: AsJson = False,
) -> None:
    """Fit thrust, lags, inertia, yaw torque, drag and the centre of mass to flight logs."""
    from airschool.fitting import fit as fitting

    outputs.refuse_taken(out)
    start = _opened(vehicle, multirotor=True, **{} if mass is None else {"mass": mass})
    log = _log(logs, start, columns)
    result = fitting.fit(start, log)
    given = f"Given: the rotors of {start.name}, and {start.mass:g} kg. Forces and inertias scale with that."
    rows = [
        [
            name + f" ({unit})" * bool(unit),
            f"{value:.4g}",
            "not determined by this log" if error is None else f"{error:.1g}",
        ]
        for name, value, error, unit in result.values
    ]
    carried = "; ".join(name for name, _, error, _ in result.values if error is None)
    unknown = [f"Not determined by the log, and so carried over: {carried}."] * bool(carried)
    if not as_json:
        printing.table([["", "value", "standard error"], *rows])
    values = {
        name: {"value": value, "standard_error": error, "unit": unit}
        for name, value, error, unit in result.values
    }
    _keep(result.file, [*log.notes, given, *unknown], out, as_json, fit=values)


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
    file = _opened(vehicle, multirotor=True)
    result = scoring.score(file, _log(logs, file, columns))
    if as_json:
        print(json.dumps(result))
    else:
        printing.say("\n".join(result["notes"]))
        printing.table(scoring.table(result))
    if plot:
        from airschool.pictures import figures

        figures.of(scoring.charts(result)).savefig(picture := io.BytesIO(), format="png")
        outputs.write(plot, picture.getvalue(), quietly=as_json)


def _opened(vehicle: str, multirotor: bool = False, **changes: float) -> Any:
    from airschool.core import tables
    from airschool.vehicles import kinds

    table = tables.nest(tables.read_toml(catalogue.find(vehicle))) | changes
    return kinds.parse(table, vehicle, kinds.MultirotorFile if multirotor else None)


def _log(paths: list[Path], file: "MultirotorFile", columns: Path | None) -> "Log":
    from airschool.fitting import layouts
    from airschool.fitting.logs import Log

    layout = layouts.read(columns) if columns else None
    return Log.joined([Log.read(path, len(file.rotor), layout) for path in paths])


def _keep(file: "MultirotorFile", notes: list[str], out: Path, as_json: bool, **more: Any) -> None:
    outputs.refuse_taken(out)
    file.summary()  # Refuses a vehicle that cannot fly, before anything is written.
    outputs.write(out, file.toml(notes).encode(), quietly=as_json)
    _show(file, notes, as_json, **more)


def _show(file: Any, notes: list[str], as_json: bool, **more: Any) -> None:
    summary = file.summary()
    if as_json:
        print(json.dumps({name: value for name, (value, _) in summary.items()} | {"notes": notes} | more))
        return
    printing.quantities(summary)
    if hasattr(file, "rotor"):
        printing.rotors([(*rotor.position[:2], rotor.spin) for rotor in file.rotor], file.centre_of_mass)
    for note in notes:
        printing.say(note)
