"""The shortest safe take-off of an aeroplane."""

import dataclasses
import operator
from collections.abc import Callable
from typing import ClassVar, Literal, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Real

from airschool.control.controller import Controller
from airschool.core.actions import Actions, Continuous, Discrete
from airschool.core.arrays import Flag, Recall, Scalar
from airschool.core.errors import InputError
from airschool.core.measure import Measure
from airschool.core.observation import Observation, others
from airschool.core.random import Random
from airschool.core.records import Record
from airschool.core.scene import Scene, rows
from airschool.core.settings import Span, aid, derived, setting
from airschool.core.trees import any_of
from airschool.core.vector import Vector
from airschool.tasks.recipes import recipe
from airschool.tasks.takeoff.procedure import Instruments, Procedure
from airschool.tasks.task import Recipes, Stresses, Task
from airschool.vehicles import outlines
from airschool.vehicles.aeroplane import Aeroplane, AeroplaneState
from airschool.vehicles.aeroplane_file import AeroplaneFile
from airschool.vehicles.atmosphere import SEA_LEVEL_DENSITY, Weather
from airschool.vehicles.field_length import least_distance
from airschool.vehicles.slot import vehicle_slot

HEIGHT = 25.0  # m
HARD = 1.5  # m/s, the fastest that it may come back down on the runway
THROTTLES = (0.5, 0.75, 1.0)  # the discrete choices
ELEVATORS = (-1.0, -0.3, 0.0, 0.3, 1.0)
MARGIN_SCALE = 15.0  # 1/rad


class Departure(Record):
    aircraft: AeroplaneState
    weather: Weather
    impact: Scalar = 0.0  # m/s, at which it came down in the last step
    spoiled: Flag = False  # whether it has passed a limit; only a practice flight carries on from there


def at_once(task: "Takeoff", state: Departure) -> dict[str, Flag]:
    return task.mishaps(state)


def at_the_top(task: "Takeoff", state: Departure) -> dict[str, Flag]:
    """To a gradient, a mishap that ended the flight at once would look like a short take-off."""
    return {"spoiled": (state.aircraft.position.y > HEIGHT) & state.spoiled}


class Takeoff(Task):
    """Starts at rest, in weather and at a mass that are drawn for each episode.

    Success is passing 25 m at the safe speed or more, before the runway's end, with no stall, tail
    strike or hard touchdown on the way.
    """

    vehicle: Aeroplane = vehicle_slot("a320", AeroplaneFile)
    control: Literal["continuous", "discrete"] = setting(
        "continuous", "The kind of thrust and pitch actions.", role="policy"
    )
    runway: float = setting(4000.0, "Its length.", "m", gt=0, le=20_000)
    load: Span = setting((0.85, 1.0), "Range of the mass, over the vehicle's.", within=(0.1, 2))
    headwind: Span = setting((-2.5, 10.0), "Range of the steady wind.", "m/s", within=(-30, 30))
    elevation: Span = setting((0.0, 1500.0), "Range of the field's elevation.", "m", within=(-500, 5000))
    warming: Span = setting((-15.0, 25.0), "Range of the temperature above standard.", "K", within=(-60, 60))
    margin: float = setting(
        0.004, "Costs begin this far inside each limit: rad, or stall speeds.", gt=0, le=0.2
    )
    caution: float = setting(30.0, "Weight of those costs.", ge=0, le=1e4)
    duration: float = setting(120.0, "Length of an episode.", "s", static=True, ge=1, le=3600)
    substeps: int = setting(2, "Physics steps in each control period.", ge=1, le=100)
    limits: Callable[["Takeoff", Departure], dict[str, Flag]] = aid(at_once)
    actions: Actions = derived()

    period: ClassVar[float] = 0.2
    traces: ClassVar[dict[str, tuple[str, ...]]] = {
        "height (m)": ("height_m",),
        "angle (rad)": ("*_rad",),
        "speed (m/s)": ("*_m_per_s",),
        "command (of full)": ("throttle", "elevator"),
    }
    recipes: ClassVar[Recipes] = {
        "bptt": recipe(iterations=1500, envs=32, window=300, restart=0.0, fade=1.0, learning_rate=0.003),
        "ppo": recipe(iterations=500, repeat=2, horizon=64, discount=1.0, entropy=0.002)
        | {"practice.margin": 0.03},
        "ppo+discrete": {"learner.iterations": 1000, "practice.margin": 0.012},
        "dqn": recipe(iterations=3000, repeat=2, discount=0.999)
        | {"task.control": "discrete", "practice.margin": 0.03},
    }

    def __post_init__(self) -> None:
        if self.control == "discrete":
            self.actions = Discrete(len(THROTTLES), len(ELEVATORS))
        else:
            self.actions = Continuous(
                [0.0, -1.0], [1.0, 1.0], [1.0, 0.1], np.diag([0.1, 1.0]), saturates=True
            )

    @property
    def differentiable(self) -> bool:  # type: ignore[override]
        return self.control == "continuous"

    def check(self) -> None:
        """Finds by energy, flattering the aircraft, the distance that the worst of the episodes needs."""
        weather = Weather.at(self.elevation[1], self.warming[1], self.headwind[0])
        needed = float(
            jax.jit(least_distance)(self.vehicle, self.vehicle.mass * self.load[1], weather, HEIGHT)
        )
        if needed > self.runway:
            shortfall = (
                f"needs at least {needed:,.0f} m" if np.isfinite(needed) else "has too little thrust to climb"
            )
            raise InputError(
                f"The aircraft cannot take off from a runway of {self.runway:,.0f} m: at its heaviest, on "
                f"the highest and hottest field with the least headwind, it {shortfall}. Check the vehicle, "
                "lengthen task.runway, or narrow task.load, task.elevation, task.warming or task.headwind."
            )

    def practice(self) -> Self:
        return dataclasses.replace(self, limits=at_the_top)

    def reset(self, random: Random) -> Departure:
        rest, mass = Vector(0.0, 0.0), self.vehicle.mass * random.uniform(*self.load)
        weather = Weather.at(
            *(random.uniform(*span) for span in (self.elevation, self.warming, self.headwind))
        )
        return Departure(
            aircraft=AeroplaneState(rest, rest, self.vehicle.ground_pitch, mass), weather=weather
        )

    def step(self, state: Departure, command: Vector, random: Random) -> Departure:
        aircraft, hardest = state.aircraft, jnp.zeros(())
        for _ in range(self.substeps):
            aircraft, impact = self.vehicle.step(
                aircraft, command.x, command.y, state.weather, self.period / self.substeps
            )
            hardest = jnp.maximum(hardest, impact)
        state = state._replace(aircraft=aircraft, impact=hardest)
        return state._replace(spoiled=state.spoiled | any_of(self.mishaps(state)))

    def sense(self, state: Departure, random: Random | None = None) -> Instruments:
        aircraft, weather = state.aircraft, state.weather
        airspeed, attack = self.vehicle.airflow(aircraft, weather)
        return Instruments(
            speed=airspeed / self.vehicle.stall_speed(aircraft.mass, weather),
            attack=attack,
            pitch=aircraft.pitch,
            height=aircraft.position.y,
            climb=aircraft.velocity.y,
            headwind=weather.headwind,
            load=aircraft.mass / self.vehicle.mass,
            density=weather.density / SEA_LEVEL_DENSITY,
        )

    def observation(self, readings: Instruments, recall: Recall) -> Observation:
        return Observation(**readings._asdict())

    def features(self, observation: Observation) -> Observation:
        """The margins to the three limits, each finest near zero, and then the rest."""
        seen, vehicle = observation, self.vehicle
        spare_speed = seen.speed - vehicle.safe_speed
        return Observation(
            stall_margin=jnp.tanh((vehicle.stall_angle - seen.attack) * MARGIN_SCALE),
            tail_margin=jnp.tanh(vehicle.tail_clearance(seen.height, seen.pitch) * MARGIN_SCALE),
            speed_margin=jnp.tanh(0.5 * spare_speed * MARGIN_SCALE),
            spare_speed=jnp.maximum(spare_speed * 5, -2.0),
            # Each of these spans about -1 to 1 over the default conditions.
            pitch=seen.pitch * 6 - 1,
            height=seen.height * (2 / HEIGHT) - 1,
            climb=seen.climb * 12 / vehicle.stall_speed(vehicle.mass, Weather()),
            headwind=seen.headwind * 0.1,
            load=(seen.load - 0.925) * 10,
            density=(seen.density - 0.9) * 8,
            **others(observation, *Instruments._fields),
        )

    def command(self, action: Real[Array, "2"], readings: Instruments, recall: Recall) -> Vector:
        """The throttle and the elevator."""
        if self.control == "continuous":
            return Vector(*jnp.unstack(action))
        return Vector(jnp.array(THROTTLES)[action[0]], jnp.array(ELEVATORS)[action[1]])

    def counted(self, before: Departure, after: Departure) -> Scalar:
        """The share of a step that came before 25 m."""
        low, high = before.aircraft.position.y, after.aircraft.position.y
        return jnp.where(high > HEIGHT, (HEIGHT - low) / jnp.maximum(high - low, 1e-6), 1.0)

    def rewards(self, before: Departure, command: Vector, after: Departure) -> dict[str, Scalar]:
        vehicle, share, endings = self.vehicle, self.counted(before, after), self.endings(after)
        moved = (after.aircraft.position - before.aircraft.position) * share
        was, seen = self.sense(before), self.sense(after)
        stall_speed = vehicle.stall_speed(vehicle.mass, Weather())
        # A typical take-off is about ten of these lengths, whatever the aircraft.
        length = vehicle.mass * stall_speed**2 / (10 * vehicle.engine.static_thrust)
        arrival = was.speed + (seen.speed - was.speed) * share

        def cost(margin: Scalar) -> Scalar:
            return self.caution * self.margin * jax.nn.softplus(4 * (1 - margin / self.margin)) / 4

        return {
            "distance": -moved.x / length,
            "climb": moved.y * (5 / HEIGHT),
            "stall": -cost(vehicle.stall_angle - seen.attack),
            "tail": -cost(vehicle.tail_clearance(seen.height, seen.pitch)),
            "slow": -jnp.where(seen.height > HEIGHT, 10 * cost(arrival - vehicle.safe_speed), 0.0),
            # A zoom that only just tops 25 m is now and then a near miss, which no gradient can see.
            "level": -jnp.where(seen.height > HEIGHT, cost(seen.climb / stall_speed - 0.05), 0.0),
            "failed": jnp.where(any_of(endings) & ~endings["airborne"], -1.0, 0.0),
        }

    def mishaps(self, state: Departure) -> dict[str, Flag]:
        return {
            "stalled": self.sense(state).attack > self.vehicle.stall_angle,
            "tail_strike": self.vehicle.tail_clearance(state.aircraft.position.y, state.aircraft.pitch) < 0,
            "hard_touchdown": state.impact > HARD,
        }

    def endings(self, state: Departure) -> dict[str, Flag]:
        seen = self.sense(state)
        up = seen.height > HEIGHT
        failures = self.limits(self, state) | {
            "overran": state.aircraft.position.x > self.runway,
            "too_slow": up & (seen.speed < self.vehicle.safe_speed),
        }
        return failures | {"airborne": up & ~any_of(failures)}

    def at_goal(self, state: Departure) -> Flag:
        return self.endings(state)["airborne"]

    def measures(self, before: Departure, command: Vector, after: Departure) -> dict[str, Measure]:
        start, end = before.aircraft.position, after.aircraft.position
        rolling, margin = start.y <= 0, self.vehicle.stall_angle - self.sense(after).attack
        airspeed = self.vehicle.airflow(after.aircraft, after.weather)[0]
        # A failure counts as the whole runway, so that it cannot shorten the mean.
        distance = jnp.where(
            self.at_goal(after), start.x + (end.x - start.x) * self.counted(before, after), self.runway
        )
        return {
            "ground_roll": Measure((start.x + end.x) / 2, "m", "last", "mean", counts=rolling),
            "distance": Measure(distance, "m", "last", "mean"),
            "liftoff_speed": Measure(airspeed, "m/s", "last", "mean", counts=rolling),
            "acceleration": Measure(
                after.aircraft.velocity.x**2 / (2 * end.x + 1e-6), "m/s²", "last", "mean", counts=rolling
            ),
            "stall_margin": Measure(margin, "rad", "min", "min"),
        }

    def privileged(self, state: Departure) -> Float[Array, "2"]:
        return Vector(state.aircraft.velocity.x, self.sense(state).speed).array()

    def baseline(self) -> Controller:
        return Procedure(self.vehicle, self.period)

    def columns(self, state: Departure, command: Vector) -> dict[str, Scalar]:
        aircraft = state.aircraft
        airspeed, attack = self.vehicle.airflow(aircraft, state.weather)
        return {
            "distance_m": aircraft.position.x,
            "height_m": aircraft.position.y,
            "airspeed_m_per_s": airspeed,
            "climb_m_per_s": aircraft.velocity.y,
            "pitch_rad": aircraft.pitch,
            "attack_rad": attack,
            "mass_kg": aircraft.mass,
            "throttle": command.x,
            "elevator": command.y,
        }

    def scene(self, state: Departure, command: Vector) -> Scene:
        aircraft = state.aircraft
        shapes = *outlines.runway(self.runway, HEIGHT), *outlines.aeroplane(aircraft.position, aircraft.pitch)
        return Scene(shapes, ("distance (m)", "height (m)"), rows((0, 0), (100, 35)), to_scale=False)

    def stresses(self) -> Stresses:
        def shifted(span: str, change: float) -> Task:
            return eqx.tree_at(
                operator.attrgetter(span), self, tuple(end + change for end in getattr(self, span))
            )

        thrust = self.vehicle.engine.static_thrust
        return {
            "wind": lambda level: shifted("headwind", -level),
            "mass_error": lambda level: shifted("load", level),
            "motor_loss": lambda level: eqx.tree_at(
                lambda task: task.vehicle.engine.static_thrust, self, thrust * (1 - level)
            ),
        }
