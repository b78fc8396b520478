"""A task and a network with the fixed inputs and shape that PX4's `mc_raptor` module runs."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.control import tunings
from airschool.core.actions import Continuous
from airschool.core.arrays import Recall, Scalar
from airschool.core.observation import Observation
from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.vector import UP, Vector
from airschool.drones.drone import Drone
from airschool.drones.paths import Waves
from airschool.drones.rewards import RewardWeights
from airschool.drones.throw import Throw
from airschool.nets.layers import Dense, Inputs, Layers, Network, Outputs, Units, Widths
from airschool.nets.recurrent import GRU
from airschool.sensors.readings import DroneReadings, Target
from airschool.tasks.drone_task import DroneTask, Flight
from airschool.tasks.recipes import drone_recipes
from airschool.tasks.task import Recipes
from airschool.vehicles.body import Body
from airschool.vehicles.variation import Randomisation

WIDTHS = 16, 16
POSITION_LIMIT, VELOCITY_LIMIT = 0.5, 1.0  # m and m/s on each axis, at which the firmware cuts errors off
PATH_ACCELERATION = 4.0  # m/s²
THROW = Throw(position=0.7, velocity=1.0, tilt=0.5)

# The firmware scales nothing, so these go into the first layer. It averages the last action over its own
# samples of the gyro, which our simulator does not have, so that input is given no weight.
AT_REST = np.array([0] * 3 + [*np.eye(3).ravel()] + [0] * 10, "f")
SCALES = np.array([3] * 3 + [1, 1, 2, 1, 1, 2, 2, 2, 1] + [1.2] * 3 + [0.4] * 3 + [0] * 4, "f")
# From thrust, roll, pitch and yaw to shares of each rotor's speed in a hover.
MIXER = np.array([[1, 1, 1, 1], [-1, -1, 1, 1], [-1, 1, 1, -1], [-1, 1, -1, 1]], "f") * 0.15
LEAST = -0.999


class RaptorNetwork(Network):
    """Its outputs are shares of the hover speeds, and whatever its inputs they stay above -1.

    The firmware has no squashing, and stops a motor whose command is negative.
    """

    learned: GRU

    def __init__(self, inputs: int, outputs: int, widths: Widths, key: Array) -> None:
        generator = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        self.learned = GRU.drawn(Layers(widths, activation="relu"), inputs, outputs, generator)
        self.learned.hidden[0].dense.bias[:] = 0.5  # Sixteen units are too few to start with half off.

    def plain(self) -> GRU:
        """The same function as three ordinary layers."""
        (hidden,), head = self.learned.hidden, self.learned.head
        weight = hidden.dense.weight * SCALES[:, None]
        first = Dense(weight, hidden.dense.bias - jnp.dot(AT_REST, weight, precision="highest"))
        weight, bias = (jnp.dot(part, MIXER, precision="highest") for part in (head.weight, head.bias))
        # Each unit of a GRU stays within -1 and 1, so no output can be below this.
        lowest = (bias - abs(weight).sum(axis=0)).min()
        share = LEAST / jnp.minimum(lowest, LEAST)
        hidden = type(hidden)(first, None, hidden.style)
        return GRU((hidden,), self.learned.gates, self.learned.feedback, Dense(weight * share, bias * share))

    def initial_memory(self) -> Float[np.ndarray, " units"]:
        return self.learned.initial_memory()

    def __call__(self, memory: Units, inputs: Inputs) -> tuple[Units, Outputs]:
        return self.plain()(memory, inputs)


class RaptorState(Flight):
    path: Waves


class Raptor(DroneTask):
    """Take over in flight, and hold a point or follow a gentle path.

    Success is being within 15 cm for the whole last second, on the heading and calm.
    """

    duration = 8.0
    tolerance = 0.15
    heading_cost = 0.5
    reward = RewardWeights(alive=4.0, position=2.0, near=0.3, tilt=0.0, spin=0.2, velocity=0.2, jitter=0.12)
    drone = Drone(
        randomise=Randomisation(mass=0.12, inertia=0.3, lag=0.4, thrust=0.05, centre_of_mass=0.02),
        real_gains=tunings.AUTOPILOT,
    )

    recipes: ClassVar[Recipes] = drone_recipes(
        iterations=2500, window=100, restart=0.15, learning_rate=0.01, slope_limit=10.0
    )
    recipes["bptt"] |= {
        "network.widths": WIDTHS,
        "practice.imperfections.spare_delay": 0.055,
        "practice.imperfections.spare_lag": 0.05,
    }

    @property
    def actions(self) -> Continuous:  # type: ignore[override]
        hovering = 2 * self.drone.handling.hover_speeds.array()
        return Continuous(-np.ones(4), np.ones(4), hovering - 1, jnp.diag(hovering))

    def reset(self, random: Random) -> RaptorState:
        path = Waves.drawn(random, PATH_ACCELERATION * jnp.maximum(random.signed(), 0.0))
        thrown, target = THROW.draw(random, path.target().position), path.target()
        # Most hand-overs are near the heading that is asked for.
        turn = Quaternion.about(UP, jnp.pi * random.signed() ** 3 - thrown.quaternion.heading())
        body = Body(
            thrown.position,
            turn.compose(thrown.quaternion),
            thrown.velocity + target.velocity,
            thrown.body_rate,
        )
        return RaptorState(drone=self.drone.reset(random, body), path=path)

    def step(self, state: RaptorState, command: Vector, random: Random) -> RaptorState:
        return super().step(state, command, random) | {"path": state.path.later(self.period)}

    def target(self, state: RaptorState) -> Target:
        return jax.lax.stop_gradient(state.path).target()._replace(heading=0.0)

    def rewards(self, before: RaptorState, command: Vector, after: RaptorState) -> dict[str, Scalar]:
        terms = self.steady_rewards(before, command, after, self.target(after))
        return terms | {"heading": self.heading_reward(after)}

    def initial_recall(self) -> Recall:
        return ()

    def remember(self, recall: Recall, readings: DroneReadings, command: Vector) -> Recall:
        return recall

    def observation(self, readings: DroneReadings, recall: Recall) -> Observation:
        """In the frame of the target's heading."""
        target = readings.target
        frame = Quaternion.about(UP, 0.0 if target.heading is None else target.heading)
        axes = frame.inverse().compose(readings.quaternion).axes()
        return Observation(
            position=frame.to_body(readings.position - target.position).clip(-POSITION_LIMIT, POSITION_LIMIT),
            rotation=Vector(*(part for row in zip(*axes, strict=True) for part in row)),
            velocity=frame.to_body(readings.velocity - target.velocity).clip(-VELOCITY_LIMIT, VELOCITY_LIMIT),
            body_rate=readings.body_rate,
            last_action=jnp.zeros(4),
        )
