"""From a user's files and numbers to one log, and to the vehicle that its fit starts from."""

from collections.abc import Sequence
from pathlib import Path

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
    vehicle = file.build()
    flown = Log.joined([layout.aligned(flight, vehicle) for flight in flights])
    notes, numbers = [], flown.numbers
    if _is_assumed(flown):
        turning = layout.Turning.of(vehicle, flown.signals, flown.starts(WINDOW))
        if order := layout.true_order(vehicle, turning):
            flown, numbers = flown.with_motors(order), (*(numbers[place] for place in order),)
            notes.append(
                "The motors were not in the assumed order. Their true one was found from the flight."
            )
    if numbers:
        notes.append(f"In turn, the vehicle's rotors are the log's motors {', '.join(map(str, numbers))}.")
    return flown._replace(notes=[*flown.notes, *notes])


def with_true_spins(file: MultirotorFile, flown: Log, given: bool) -> tuple[MultirotorFile, list[str]]:
    """Where a firmware does not say which way its rotors turn, the flight must.

    A file that the user has `given` is kept as it is, and the fit refuses a log that contradicts it.
    """
    if given or not _is_assumed(flown):
        return file, []
    evidence = layout.spin_evidence(file.build(), flown.signals, flown.starts(WINDOW))
    if evidence < 0:
        other = {"cw": "ccw", "ccw": "cw"}
        rotors = [rotor.model_copy(update={"spin": other[rotor.spin]}) for rotor in file.rotor]
        file = file.model_copy(update={"rotor": rotors})
    if abs(evidence) < layout.CLEAR_SPIN:
        return file, ["Assumed: the rotors' spins, at which this log only hints. Check them on the vehicle."]
    return file, ["The rotors' spins were found from the flight."]


def _is_assumed(flown: Log) -> bool:
    """Whether its plan is only the firmware's usual one, and it has enough flight to be checked by."""
    return flown.plan is not None and flown.plan.anticlockwise is None and len(flown.starts(WINDOW)) > 0
