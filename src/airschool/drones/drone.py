"""One multirotor in its air, as a part that a task holds."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from airschool.control import tunings
from airschool.control.gains import Gains
from airschool.control.geometric import Geometric
from airschool.control.rates import RateLoop
from airschool.core.actions import Continuous
from airschool.core.arrays import Flag, Scalar
from airschool.core.observation import Observation
from airschool.core.random import Random
from airschool.core.scene import Shape
from airschool.core.settings import Span, derived, group, setting, span
from airschool.core.vector import Vector
from airschool.drones import offboard, onboard
from airschool.drones.buffeting import Buffet, Buffeting
from airschool.drones.imperfections import NO_IMPERFECTIONS, Condition, Imperfections
from airschool.drones.offboard import Firmware
from airschool.drones.onboard import DroneRecall
from airschool.sensors.delay import DelayLine
from airschool.sensors.estimator import FLAWLESS, Estimate, Estimator, Positioning
from airschool.sensors.readings import DroneReadings, Noise, Target
from airschool.vehicles import outlines
from airschool.vehicles.body import Body, meet_ground
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor, MultirotorState
from airschool.vehicles.slot import vehicle_slot
from airschool.vehicles.variation import Randomisation, Randomiser, Variation
from airschool.vehicles.wind import Air, Wind

PERIOD = 0.01  # s: the usual control period, and the longest step of the physics
CRASH_SPEED = 1.0  # m/s
RATE_AS_THRUST = 0.3  # hover thrusts, by which a change of 1 rad/s in a wanted rate moves the rotors

# For the report: an axis label, and the columns of `Drone.columns` that are plotted on it.
TRACES: dict[str, tuple[str, ...]] = {
    "position (m)": ("x_m", "y_m", "z_m", "target_x_m", "target_y_m", "target_z_m"),
    "attitude (rad)": ("roll_rad", "pitch_rad", "yaw_rad"),
    "velocity (m/s)": ("vx_m_per_s", "vy_m_per_s", "vz_m_per_s"),
    "motor command (of top speed)": ("motor_*",),
    "thrust command (of full)": ("command_thrust",),
    "rate command (rad/s)": ("command_rate_*",),
}

# For `Drone(**AS_PUBLISHED)`: a benchmark's vehicle has only what its authors gave it.
AS_PUBLISHED: dict[str, Any] = {
    "estimator": "ideal",
    "imperfections": NO_IMPERFECTIONS,
    "hold_heading": False,
}


type Physics = Callable[[MultirotorState, Vector, float], MultirotorState]  # under motor commands, for a time
type InnerLoop = Callable[
    [MultirotorState, Vector, Physics], MultirotorState
]  # holds a setpoint for a period


class DroneState(NamedTuple):
    body: Body
    rotor_speeds: Vector
    variation: Variation  # how this episode's vehicle differs from its file
    air: Air
    delay: DelayLine
    impact: Scalar  # m/s, the speed at which it met the ground in the last step; otherwise 0
    estimate: Estimate | None = None  # Each of these is None for a drone that has no such part.
    condition: Condition | None = None
    firmware: Firmware | None = None
    buffet: Buffet | None = None

    @property
    def position(self) -> Vector:
        """In the estimator's frame, where targets are. No controller can see how far that has drifted."""
        return self.body.position + self.estimate.shift if self.estimate else self.body.position

    @property
    def last_command(self) -> Vector:
        return self.delay.history[0]

    @property
    def crashed(self) -> Flag:
        return self.impact > CRASH_SPEED


class Drone(eqx.Module):
    """The vehicle, with its variation, wind, delay and sensors, and the software that flies on it.

    Its methods have the names of a task's hooks, and do that hook's work for one drone. It holds no state,
    so one `Drone` serves any number of vehicles alike. Its command is a Vector of rotor speeds, from 0 to 1,
    or with `control="offboard"` of the thrust and three body rates.
    """

    vehicle: Multirotor = vehicle_slot("crazyflie")
    control: Literal["motors", "rates", "offboard"] = setting(
        "motors",
        "Actions: each motor; or thrust and body rates, for our rate loop or the vehicle's.",
        role="policy",
    )
    hold_heading: bool = setting(True, "Whether the policy faces its target's heading.", role="policy")
    estimator: Positioning = setting("onboard", "The kind of positioning, which sets the estimate's errors.")
    imperfections: Imperfections = group(Imperfections())
    noise: Noise = group(Noise())
    randomise: Randomiser = group(Randomisation())
    wind: Wind = group(Wind())
    buffeting: Buffeting = group(Buffeting())
    delay: Span = setting(
        (0.0, 0.015),
        "The commands' delay is one value, or a range to draw from.",
        "s",
        static=True,
        within=(0, 0.2),
    )
    substeps: int = setting(1, "Physics steps in each 10 ms, or in any shorter period.", ge=1, le=100)
    ground: bool = setting(False, "Whether there is a ground, at z = 0.")
    period: float = eqx.field(static=True, default=PERIOD)  # s; a run sets it to that of the task
    gains: Gains = eqx.field(static=True, default=Gains())  # of the inner loop, and the baseline if ideal
    real_gains: Gains = eqx.field(static=True, default=tunings.HOVER)  # of the baseline, with an estimator
    sensing: Estimator | None = derived()
    handling: Handling = derived()
    strong_efforts: Vector = derived()
    actions: Continuous = derived()

    def __post_init__(self) -> None:
        self.delay, self.sensing = span(self.delay), self.imperfections.estimator(self.estimator)
        # A copy made inside compiled code keeps what was worked out for the nominal vehicle.
        if isinstance(self.vehicle, str) or isinstance(self.vehicle.mass, jax.core.Tracer):
            return
        self.handling = Handling.of(self.vehicle)
        self.strong_efforts = onboard.strong_efforts(self.handling)
        if self.control != "motors":
            self.actions = onboard.rate_actions(self.vehicle, self.handling)
        else:
            self.actions = onboard.motor_actions(self.vehicle, self.handling, self.strong_efforts, -1.0, 1.0)

    @property
    def stopped(self) -> Vector:
        """The rotor speeds with the motors off."""
        return Vector(*[0.0] * self.vehicle.rotors)

    def command_for(self, rotor_speeds: Vector) -> Vector:
        """The command that asks for these speeds."""
        if self.control != "offboard":
            return rotor_speeds
        full = self.vehicle.thrusts(self.stopped + 1.0).sum()
        return Vector(self.vehicle.thrusts(rotor_speeds).sum() / full, 0.0, 0.0, 0.0)

    def heading(self, angle: Scalar = 0.0) -> Scalar | None:
        """For a `Target`: this heading, or none if the drone is not to hold one."""
        return angle if self.hold_heading else None

    # The world.

    def reset(
        self, random: Random, body: Body, rotor_speeds: Vector | None = None, command: Vector | None = None
    ) -> DroneState:
        """Its rotors turn at `rotor_speeds`, and have been asked for `command`. Both default to hovering."""
        hovering, spare = (
            self.handling.hover_speeds,
            self.imperfections.spare_delay * (self.estimator != "ideal"),
        )
        shortest, longest = self.delay[0] / self.period, (self.delay[1] + spare) / self.period
        return DroneState(
            body=body,
            rotor_speeds=hovering if rotor_speeds is None else rotor_speeds,
            variation=self.randomise.draw(random, self.vehicle),
            air=self.wind.start(random),
            delay=DelayLine.filled(
                self.command_for(hovering if command is None else command),
                random.uniform(shortest, longest),
                longest,
            ),
            impact=0.0,
            estimate=self.sensing.start(random, body) if self.sensing else None,
            condition=self.imperfections.start(random),
            firmware=Firmware.drawn(random) if self.control == "offboard" else None,
            buffet=self.buffeting.start(random),
        )

    def step(
        self,
        state: DroneState,
        command: Vector,
        random: Random,
        force: Vector | None = None,
        vehicle: Multirotor | None = None,
        loop: InnerLoop | None = None,
    ) -> DroneState:
        """`force` is an outside one, in newtons in the world, that acts at the centre of mass.

        `vehicle` is flown in place of `flown(state)`, by a task that damages or replaces it. With
        a `loop`, the command is that loop's setpoint.
        """
        delay, arriving = state.delay.push(Vector(*command))
        vehicle = self.flown(state) if vehicle is None else vehicle
        height = state.body.position.z if self.ground else None
        vehicle = self.imperfections.apply(vehicle, state.condition, height)
        vehicle = self.buffeting.apply(vehicle, state.buffet)
        force = None if force is None else Vector(*force)

        def physics(motion: MultirotorState, motors: Vector, duration: float) -> MultirotorState:
            substeps = self.substeps * math.ceil(duration / PERIOD - 1e-6)
            motors = self.imperfections.past_dead_band(vehicle, motors)
            return vehicle.fly(motion, motors, state.air.velocity, duration, substeps, force)

        firmware, motion = state.firmware, MultirotorState(state.body, state.rotor_speeds)
        if loop:
            motion = loop(motion, arriving, physics)
        elif firmware:
            firmware, motion = offboard.fly(
                self._own_loop(), firmware, motion, arriving, self.period, physics
            )
        else:
            motion = physics(motion, arriving, self.period)
        body, impact = meet_ground(state.body, motion.body) if self.ground else (motion.body, state.impact)
        air, estimate = self.wind.step(state.air, random, self.period), state.estimate
        if self.sensing and estimate:
            estimate = self.sensing.step(estimate, body, random, self.period)
        condition = self.imperfections.step(state.condition, self.period)
        buffet = self.buffeting.step(state.buffet, random, self.period)
        return DroneState(
            body,
            motion.rotor_speeds,
            state.variation,
            air,
            delay,
            impact,
            estimate,
            condition,
            firmware,
            buffet,
        )

    def sense(self, state: DroneState, random: Random, target: Target) -> DroneReadings:
        return DroneReadings.of(self.measure(state, random), target)

    def measure(self, state: DroneState, random: Random, noise: Noise | None = None) -> Body:
        """The body as its estimator reports it. `noise` is used in place of the drone's own."""
        noise = noise or self.noise
        if not (self.sensing and state.estimate):
            return noise.measure(state.body, random)
        believed = self.sensing.believed(state.estimate, state.body)
        return noise.measure(believed, random, state.estimate.errors.vibration)

    def flown(self, state: DroneState) -> Multirotor:
        """The vehicle as it really is in this episode."""
        return state.variation.apply(self.vehicle)

    def thrust_change(self, before: DroneState, command: Vector) -> Vector:
        """How far a command moves each rotor's thrust, as a share of its thrust in a hover."""
        if self.control == "offboard":
            weights = Vector(2 * self.handling.thrust_to_weight, *[RATE_AS_THRUST] * 3)
            return (Vector(*command) - before.last_command) * weights
        hover_thrust = self.vehicle.mass * self.vehicle.gravity / self.vehicle.rotors
        return (Vector(*command) - before.last_command) * self.handling.thrust_slopes * (1 / hover_thrust)

    # The flight computer.

    def initial_recall(self) -> DroneRecall:
        return DroneRecall(rotor_speeds=self.handling.hover_speeds)

    def observation(self, readings: DroneReadings, recall: DroneRecall) -> Observation:
        off_heading = self.off_heading(readings)
        return onboard.motion(readings) | {
            "efforts": onboard.expected_efforts(self.vehicle, self.strong_efforts, recall.rotor_speeds),
            "drift": recall.drift * onboard.DRIFT_SCALE,
            "turn": recall.turn * onboard.TURN_SCALE
            if off_heading is None
            else onboard.heading_feature(off_heading, recall.turn),
        }

    def command(
        self, action: Float[Array, " actions"], readings: DroneReadings, recall: DroneRecall
    ) -> Vector:
        if self.control == "motors":
            return Vector(*jnp.unstack((action + 1) / 2))
        thrust, *rates = jnp.unstack(action)
        setpoint = Vector((thrust + 1) / 2, *Vector(*rates) * onboard.TOP_RATES)
        return setpoint if self.control == "offboard" else self._motors(setpoint, readings, recall)

    def remember[AnyRecall: DroneRecall](
        self, recall: AnyRecall, readings: DroneReadings, command: Vector
    ) -> AnyRecall:
        motors = self._motors(command, readings, recall) if self.control == "offboard" else command
        turn: Scalar
        if (off_heading := self.off_heading(readings)) is None:
            turn = recall.turn * (1 - self.period / 2) + readings.body_rate.z * self.period
        else:
            turn = onboard.turned(recall.turn, off_heading, self.period)
        return recall | {
            "rotor_speeds": self.vehicle.spin(recall.rotor_speeds, motors, self.period)[1],
            "drift": onboard.drifted(recall.drift, readings, self.period),
            "turn": turn,
        }

    def off_heading(self, readings: DroneReadings) -> Scalar | None:
        """How far the nose is anticlockwise of the heading that is to be held, if there is one."""
        if not self.hold_heading or readings.target.heading is None:
            return None
        return -readings.quaternion.turn_to(readings.target.heading)

    def rate_loop(self, gains: Gains | None = None) -> RateLoop:
        delay = (sum(self.delay) + self.period) / 2
        return RateLoop(self.vehicle, self.handling, delay, gains or self.gains)

    def baseline(self) -> Geometric:
        """The classical controller, which flies straight for the target."""
        lag = self.sensing.usual_lag if self.sensing else None
        if self.control == "offboard":
            return Geometric(self.rate_loop(tunings.OFFBOARD), self.period, lag, offboard=True)
        return Geometric(self.rate_loop(self.real_gains if self.sensing else self.gains), self.period, lag)

    def _own_loop(self) -> RateLoop:
        """The vehicle's, which no link delays."""
        return RateLoop(self.vehicle, self.handling, 2 * offboard.STEP, offboard.FIRMWARE)

    def _motors(self, setpoint: Vector, readings: DroneReadings, recall: DroneRecall) -> Vector:
        """What a rate loop makes of a share of full thrust and three rates."""
        loop = self._own_loop() if self.control == "offboard" else self.rate_loop()
        return loop.command(loop.lift(setpoint[0]), setpoint[1:] - readings.body_rate, recall.rotor_speeds)

    # The record.

    def columns(self, state: DroneState, command: Vector, target: Vector) -> dict[str, Scalar]:
        body = state.body
        vectors = {
            "{}_m": body.position,
            "target_{}_m": target,
            "v{}_m_per_s": body.velocity,
            "rate_{}_rad_per_s": body.body_rate,
        }
        columns: dict[str, Scalar] = {}
        for name, vector in vectors.items():
            columns |= {name.format(axis): part for axis, part in zip("xyz", vector, strict=True)}
        columns |= {f"q{name}": part for name, part in body.quaternion._asdict().items()}
        if self.control == "offboard":
            names = "command_thrust", *(f"command_rate_{axis}_rad_per_s" for axis in "xyz")
            columns |= dict(zip(names, command, strict=True))
            command = state.rotor_speeds
        columns |= {f"motor_{number}": part for number, part in enumerate(command, 1)}
        roll, pitch, yaw = body.quaternion.euler_angles()
        return columns | {"roll_rad": roll, "pitch_rad": pitch, "yaw_rad": yaw}

    def shapes(self, state: DroneState) -> tuple[Shape, ...]:
        return outlines.multirotor(self.vehicle, state.body)

    def hardships(self) -> dict[str, Callable[[float], Drone]]:
        """For `airschool stress`. The scales in `handling` stay those of the nominal vehicle."""

        def noisier(level: float) -> Drone:
            noise = jax.tree.map(lambda deviation: deviation * (1 + level), self.noise)
            return eqx.tree_at(lambda drone: drone.noise, self, noise)

        def windier(level: float) -> Drone:
            wind = self.wind.speed + level, self.wind.gust + level / 4
            return eqx.tree_at(lambda drone: (drone.wind.speed, drone.wind.gust), self, wind)

        def worse(change: Callable[[float], Multirotor]) -> Callable[[float], Drone]:
            return lambda level: eqx.tree_at(lambda drone: drone.vehicle, self, change(level))

        def sensed(lag: float, vibration: float) -> Drone:
            sensing = (self.sensing or FLAWLESS).worsened(lag, vibration)
            return eqx.tree_at(lambda drone: drone.sensing, self, sensing, is_leaf=lambda node: node is None)

        of_sensors = {
            "estimator_lag": lambda level: sensed(level, 0.0),
            "vibration": lambda level: sensed(0.0, level),
            "sensor_noise": noisier,
        }
        of_vehicle = {name: worse(change) for name, change in self.vehicle.hardships().items()}
        return of_sensors | {"wind": windier} | of_vehicle
