"""The memory with which a policy takes over from a hover, found by trying it in the simulator."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.compiling import compiler
from airschool.core.errors import InputError
from airschool.core.random import Random, Seed
from airschool.core.rotation import Quaternion
from airschool.core.trees import settled
from airschool.core.vector import UP, ZERO, Vector
from airschool.export.step import Step
from airschool.rollout import evaluation
from airschool.sensors.readings import Noise
from airschool.vehicles.body import Body
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor, MultirotorState

AIRBORNE = 0.25  # m, the lowest hover from which the policy takes over
HOLDS = 0.15  # m from the setpoint, in every trial of taking over
TRIALS, TRIAL_TIME = 16, 5.0


class Start(NamedTuple):
    """How the policy takes over on one vehicle."""

    place: int  # of that vehicle, among those that were tried
    speeds: Float[np.ndarray, " rotors"]  # at which it expects to hover
    memory: Float[np.ndarray, " memory"]


def starts_for(step: Step, vehicles: Sequence[Multirotor]) -> list[Start]:
    """For each vehicle on which the policy can take over from a hover. Raises if there are none.

    A fresh memory may mean stopped rotors or an unknown vehicle, so the policy is given the one that it
    has in a hover. The fresh one is kept where that fails, as it does for a memory that holds a place.
    """
    fly = compiler.jit(jax.vmap(functools.partial(_hover, step), (None, None, None, 0, None)), "none")
    seeds = evaluation.seeds(0, TRIALS)
    starts, nearest = [], math.inf
    for place, vehicle in enumerate(vehicles):
        speeds = np.array(Handling.of(vehicle).hover_speeds.parts, np.float32)
        hovering = np.asarray(fly(vehicle, speeds, step.fresh, seeds, 0.0)[0])[0]
        for memory in hovering, step.fresh:
            furthest = float(np.max(fly(vehicle, speeds, memory, seeds, 1.0)[1]))
            nearest = min(nearest, furthest)
            if furthest <= HOLDS:
                starts.append(Start(place, speeds, memory))
                break
    if not starts:
        raise InputError(
            f"The policy cannot take over from a hover: in the simulator it went {nearest:.2f} m from the "
            f"setpoint, and {HOLDS} m is allowed. Firmware needs one that holds a setpoint anywhere in a "
            "room by giving rotor speeds. Train a task such as hover, or export it with --format c."
        )
    return starts


def _hover(
    step: Step, vehicle: Multirotor, speeds: Array, memory: Array, seed: Seed, noisy: Array
) -> tuple[Array, Array]:
    """Hands over a vehicle at rest somewhere in a room. Gives the last memory, and the furthest it went."""
    random, period = Random(seed), step.task.period
    place = Vector(*random.signed_vector(2) * 3.0, random.uniform(AIRBORNE, 2.5))
    heading = jnp.pi * random.signed()
    noise = jax.tree.map(lambda deviation: deviation * noisy, Noise())
    setpoint = {"target": place.array(), "target_velocity": jnp.zeros(3), "target_heading": heading[None]}
    setpoint["velocity_only"] = jnp.zeros(1)

    def advance(
        flight: tuple[MultirotorState, Array, Array], count: Array
    ) -> tuple[tuple[MultirotorState, Array, Array], Array]:
        motion, memory, arriving = flight
        sensed = noise.measure(motion.body, Random(seed, count))._asdict()
        given = {name: Vector(*value).array() for name, value in sensed.items()}
        answer = step(given | setpoint | {"memory": memory})
        # Each command arrives a step late, for the firmware's filters and its estimator.
        motion = vehicle.step(motion, Vector(*jnp.clip(arriving, 0.0, 1.0)), ZERO, period)
        return (motion, answer["next_memory"], answer["command"]), (motion.body.position - place).norm()

    first = MultirotorState(Body(place, Quaternion.about(UP, heading)), Vector(*speeds)), memory, speeds
    last, distances = jax.lax.scan(advance, settled(first), jnp.arange(1, 1 + round(TRIAL_TIME / period)))
    return last[1], jnp.where(jnp.isnan(distances), jnp.inf, distances).max()
