"""From a user's files and numbers to one log, and to the vehicle that its fit starts from."""

from collections.abc import Sequence
from pathlib import Path

from airschool.core.errors import InputError
from airschool.fitting import layout
from airschool.fitting.residuals import WINDOW
from airschool.logs import layouts, log
from airschool.logs.log import Log
from airschool.vehicles.file import MultirotorFile


def read(paths: Sequence[Path], rotors: int, columns: Path | None) -> list[Log]:
    mapping = layouts.read(columns) if columns else None
    return [flight for path in paths for flight in log.read(path, rotors, mapping)]


def joined(flights: list[Log], file: MultirotorFile) -> Log:
    """One log, with its motors in the order of the vehicle's rotors."""
    return Log.joined([layout.aligned(flight, file.build()) for flight in flights])


def with_true_spins(file: MultirotorFile, flown: Log, given: bool) -> tuple[MultirotorFile, list[str]]:
    """Where a firmware does not say which way its rotors turn, the flight must. `given` is for a user's file."""
    starts = flown.starts(WINDOW)
    if flown.plan is None or flown.plan.anticlockwise or not len(starts):
        return file, []
    vehicle = file.build()
    agree = (
        None
        if flown.too_slow
        else layout.spins_agree(vehicle, layout.Turning.of(vehicle, flown.signals, starts))
    )
    if agree is None:
        return file, ["Assumed: the rotors' spins, which this log does not show. Check them, or yaw briskly."]
    if given and not agree:
        raise InputError(
            f"In this log the rotors turn the other way from those of {file.name}. Change each `spin` in its "
            "file, or leave the vehicle out and give --mass and --size."
        )
    if not agree:
        other = {"cw": "ccw", "ccw": "cw"}
        rotors = [rotor.model_copy(update={"spin": other[rotor.spin]}) for rotor in file.rotor]
        file = file.model_copy(update={"rotor": rotors})
    return file, ["The rotors' spins were found from the flight."]
