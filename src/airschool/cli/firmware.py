"""The command `sitl`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from airschool.cli import printing
from airschool.cli.options import (
    AcceptChanges,
    AsJson,
    Changes,
    OwnLearner,
    OwnNetwork,
    OwnTask,
    RunFolder,
    open_from,
    parse,
)
from airschool.scoring import wording


def sitl(
    run: RunFolder,
    px4: Annotated[Path | None, typer.Option(metavar="DIR", help="Your own build of PX4.")] = None,
    crazyflie: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Your own build of crazyflie-firmware.")
    ] = None,
    raptor: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fly this policy.tar in PX4's mc_raptor instead.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Chooses the vehicle's flaws, the wind and the noise.")] = 0,
    changes: Changes = None,
    fault: Annotated[
        str | None,
        typer.Option(metavar="positioning|setpoints|jump|nan", help="Break this in flight, in PX4."),
    ] = None,
    parameters: Annotated[
        list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="Set one of PX4's parameters.")
    ] = None,
    task: OwnTask = None,
    learner: OwnLearner = None,
    network: OwnNetwork = None,
    accept_changes: AcceptChanges = False,
    as_json: AsJson = False,
) -> None:
    """Fly the export inside real firmware, with our physics, beside that firmware's own controller."""
    from airschool.runs import firmware

    result = firmware.sitl(
        open_from(run, task, learner, network, accept_changes),
        px4=px4,
        crazyflie=crazyflie,
        raptor=raptor,
        seed=seed,
        settings=parse(changes),
        fault=fault,
        parameters=parse(parameters, "--param needs NAME=VALUE, such as MC_ROLL_P=5"),
        watch=(lambda _: None) if as_json else printing.say,
    )
    if as_json:
        print(json.dumps(result))
        return
    printing.unfinished(result)
    printing.table(wording.firmware_table(result))
    printing.say("\n".join(wording.firmware_notes(result)))
