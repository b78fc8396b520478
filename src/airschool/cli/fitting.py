"""The commands `vehicle fit` and `vehicle score`."""

import io
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from airschool.cli import outputs, printing
from airschool.cli.options import AsJson
from airschool.cli.vehicles import Named, keep, show_file, table_of

if TYPE_CHECKING:
    from airschool.fitting.findings import FittedValue
    from airschool.vehicles.file import MultirotorFile

Logs = Annotated[
    list[Path],
    typer.Argument(metavar="LOG...", help="ULog, Blackbox, DataFlash, ROS bag, Crazyflie SD card or CSV."),
]
Mapped = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="What the columns are, if not a known layout.")
]


def fit(
    logs: Logs,
    mass: Annotated[float | None, typer.Option(metavar="KG", help="As flown. No log holds it.")] = None,
    size: Annotated[
        float | None, typer.Option(metavar="M", help="Between opposite rotors. Guessed if not given.")
    ] = None,
    width: Annotated[
        float | None, typer.Option(metavar="M", help="Between left and right rotors, if the X is not square.")
    ] = None,
    vehicle: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="Start from this, in place of a usual multirotor."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="V.toml", help="A new vehicle file. Without it, none is written.")
    ] = None,
    columns: Mapped = None,
    as_json: AsJson = False,
) -> None:
    """Fit a vehicle to its flight logs: thrust, lag, delay, inertia, drag, noise and more."""
    from airschool.fitting import fit as fitting
    from airschool.fitting import flights
    from airschool.fitting.start import starting_point

    def sketch(mass: float, size: float, thrust: float, rotors: int) -> "MultirotorFile":
        from airschool.importers.draft import sketched

        return sketched((out or logs[0]).stem, mass, size, thrust, rotors).finished("your numbers")

    if out:
        outputs.refuse_taken(out)
    own = _multirotor(vehicle) if vehicle else None
    flown = flights.read(logs, len(own.rotor) if own else 4, columns)
    start, given = starting_point(own, mass, size, sketch, flown[0], width)
    log = flights.joined(flown, start)
    start, spins = flights.with_true_spins(start, log, given=bool(own))
    result = fitting.fit(start, log)
    notes = [*log.notes, *given, *spins, *result.notes]
    if not as_json:
        printing.table([["", "value", "standard error"], *map(_row, result.values)])
    values = {
        each.name: {"value": each.value, "standard_error": each.standard_error, "unit": each.unit}
        for each in result.values
    }
    if out:
        keep(result.file, notes, out, as_json, fit=values)
    else:
        show_file(
            result.file, [*notes, "No file was written. Give --out V.toml for one."], as_json, fit=values
        )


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
    from airschool.fitting import flights
    from airschool.fitting import score as scoring

    if plot:
        outputs.refuse_taken(plot)
    file = _multirotor(vehicle)
    result = scoring.score(file, flights.joined(flights.read(logs, len(file.rotor), columns), file))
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


def _multirotor(vehicle: str) -> "MultirotorFile":
    from airschool.vehicles import kinds
    from airschool.vehicles.file import MultirotorFile

    return cast(MultirotorFile, kinds.parse(table_of(vehicle), vehicle, MultirotorFile))


def _row(fitted: "FittedValue") -> list[str]:
    label = f"{fitted.name} ({fitted.unit})" if fitted.unit else fitted.name
    error = (
        "not determined by this log"
        if fitted.standard_error is None
        else f"{float(f'{fitted.standard_error:.1g}'):g}"
    )
    return [label, f"{fitted.value:.4g}", "" if fitted.standard_error == 0 else error]
