"""The task `race`: through a course's gates in order, as soon as can be, touching nothing."""

import dataclasses
import math
from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp

from airschool.control.geometric import Geometric
from airschool.control.rates import RateLoop
from airschool.core.arrays import Flag, Scalar
from airschool.core.errors import InputError
from airschool.core.measure import Measure
from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.scene import Scene, Shape, rows
from airschool.core.settings import aid, group, setting
from airschool.core.trees import select
from airschool.core.vector import ZERO, Vector
from airschool.drones.drone import PERIOD, TRACES
from airschool.tasks.racing import controls, features, judge
from airschool.tasks.racing.baseline import PathRacer
from airschool.tasks.racing.coach import Coach
from airschool.tasks.racing.computer import RaceComputer
from airschool.tasks.racing.planning import BOLD, CAREFUL, Ability, Care, RacePlan, planned
from airschool.tasks.racing.recipes import RECIPES
from airschool.tasks.racing.records import RaceReadings, RaceState
from airschool.tasks.task import Recipes
from airschool.vehicles import outlines
from airschool.vehicles.body import Body
from airschool.worlds import drawing
from airschool.worlds.layout import Scenery

CRASH_COST, GATE_WORTH = 30.0, 1.0  # s
MOST_SPLITS = 8
HEAVIEST_CRAZYFLIE = 0.1  # kg


class Race(RaceComputer):
    """From rest, pass each gate of `task.course` in turn. Touching anything ends the race.

    Success is finishing. The reward is the time taken, with 1 s back for each gate and 30 s more for a crash.
    """

    duration: float = setting(30.0, "The time limit.", "s", static=True, ge=1, le=600)
    coach: Coach = group(Coach())
    coached: bool = aid(False)

    differentiable: ClassVar[bool] = True
    goal_endings: ClassVar[tuple[str, ...]] = ("finished",)
    traces: ClassVar[dict[str, tuple[str, ...]]] = {
        "speed (m/s)": ("speed_m_per_s",),
        **{
            label: TRACES[label]
            for label in ("position (m)", "attitude (rad)", "motor command (of top speed)")
        },
    }
    recipes: ClassVar[Recipes] = RECIPES

    @property
    def legs(self) -> int:
        return self.layout.length + bool(self.layout.stop)

    def plan(self, care: Care) -> RacePlan | None:
        """A course that is new in each episode has none."""
        if self.layout.shuffle:
            return None
        vehicle = self.drone.vehicle
        numbers = (
            controls.full_thrust(self.drone) / vehicle.mass,
            vehicle.linear_drag.x / vehicle.mass,
            vehicle.gravity,
            4.0 if self.commanded == "attitude" else 0.6 * min(self.top_rates[:2]),
        )
        return planned(self.layout, self.hull, Ability(*(float(f"{each:.3g}") for each in numbers)), care)

    def check(self) -> None:
        if self.commanded == "attitude" and (
            self.drone.vehicle.mass > HEAVIEST_CRAZYFLIE or self.drone.vehicle.rotors != 4
        ):
            raise InputError(
                "The attitude loop's gains are the Crazyflie's. Set task.control to rates or motors."
            )
        if (frame := self.layout.square) and min(self.hull[:2]) >= frame.opening:
            raise InputError(
                f"The vehicle is {min(self.hull[:2]):g} m wide, and the gates of {self.course} open only "
                f"{frame.opening:g} m. Raise `frame.opening`, or choose a smaller vehicle."
            )
        if (plan := self.plan(CAREFUL)) is None:
            return
        if plan.clearance.min() < -0.01:
            raise InputError(
                f"No way was found to fly leg {plan.clearance.argmin() + 1} of {self.course} without "
                "touching something. Move any pole or gate that blocks the gate at either end of it."
            )
        if not plan.durations.sum() < self.duration:
            raise InputError(
                f"{self.course} takes this vehicle about {plan.durations.sum():.0f} s, and task.duration is "
                f"{self.duration:g} s. Raise that."
            )

    # The world.

    def reset(self, random: Random) -> RaceState:
        course = self.layout
        position = Vector(*course.start) + random.signed_vector() * Vector(*course.scatter.start)
        attitude = Quaternion.from_euler_angles(*random.signed_vector() * Vector(*course.scatter.start_turn))
        # On the floor its rotors are stopped, and in the air it hovers.
        standing = course.start[2] - course.bounds[0][2] < self.hull[0]
        speeds = self.drone.stopped if standing else self.drone.handling.hover_speeds
        scenery = Scenery.drawn(course, position, random)
        return RaceState(
            drone=self.drone.reset(random, Body(position, attitude), speeds, self._first_command()),
            scenery=scenery,
            sighted=scenery.sighted(position, course.sight),
            launch=position,
            passed=0,
            time=0.0,
            leg_time=0.0,
            struck=-1,
            touched=False,
        )

    def _first_command(self) -> Vector:
        return self.drone.stopped if self.commanded == "motors" else Vector(0.0, 0.0, 0.0, 0.0)

    def step(self, state: RaceState, command: Vector, random: Random) -> RaceState:
        loop = controls.inner_loop(self.commanded, self.drone, Vector(*self.top_rates))
        drone = self.drone.step(state.drone, command, random, loop=loop)
        body, floor = drone.body, self.layout.bounds[0][2]
        resting = body._replace(position=Vector(*body.position[:2], floor), velocity=ZERO)
        stopped = select(body.position.z < floor, resting, body)
        after = state | {
            "drone": drone._replace(body=self.coach.eased(body, stopped) if self.coached else stopped)
        }
        verdict = self._judged(state, after)
        return after | {
            "sighted": state.scenery.sighted(after.body.position, self.layout.sight, state.sighted),
            "passed": jnp.minimum(state.passed + verdict.passes, self.legs),
            "time": state.time + self.period,
            "leg_time": jnp.where(verdict.passes, 0.0, state.leg_time + self.period),
            "struck": verdict.struck,
            "touched": state.touched | (verdict.struck >= 0) | (self.coached & verdict.missed),
        }

    def sense(self, state: RaceState, random: Random) -> RaceReadings:
        body = self.drone.measure(state.drone, random)
        # The integrator's pose is half a step ahead of its velocities, which at a racer's speed matters.
        back = -min(self.period, PERIOD) / self.drone.substeps / 2
        gates, tops = state.scenery.known(state.sighted)
        return RaceReadings(
            position=body.position + body.velocity * back,
            quaternion=body.quaternion.turned(body.body_rate * back),
            velocity=body.velocity,
            body_rate=body.body_rate,
            gate_positions=gates.position,
            gate_quaternions=gates.quaternion,
            next_gate=state.passed,
            pole_positions=tops if self.layout.pole else None,  # type: ignore[arg-type]
        )

    # The judge.

    def _judged(self, before: RaceState, after: RaceState) -> judge.Verdict:
        return judge.judged(self.layout, self.hull, before, after, lenient=self.coached)

    def rewards(self, before: RaceState, command: Vector, after: RaceState) -> dict[str, Scalar]:
        if self.coached:
            return self.coach.rewards(self, before, command, after, self._judged(before, after))
        return {
            "time": -self.period,
            "gates": GATE_WORTH * (after.passed - before.passed),
            "crash": -CRASH_COST * (after.struck >= 0),
        }

    def endings(self, state: RaceState) -> dict[str, Flag]:
        finished = state.passed >= self.legs
        if self.coached:
            return {"finished": finished, "lost": self.coach.is_lost(self, state)}
        struck: dict[str, Flag] = {
            name: state.struck == place for place, name in enumerate(judge.hazards(self.layout))
        }
        return {"finished": finished & (state.struck < 0)} | struck

    def at_goal(self, state: RaceState) -> Flag:
        return (state.passed >= self.legs) & jnp.logical_not(state.touched)

    def measures(self, before: RaceState, command: Vector, after: RaceState) -> dict[str, Measure]:
        gates = len(self.layout.gate)
        timed = range(1, self.legs) if self.legs <= MOST_SPLITS else range(gates, self.legs, gates)
        splits = {
            f"split_{count}": Measure(
                after.time, "s", counts=(before.passed < count) & (after.passed >= count)
            )
            for count in timed
        }
        return {
            "time": Measure(after.time, "s", counts=self.at_goal(after)),
            **splits,
            "top_speed": Measure(after.body.velocity.norm(), "m/s", "max"),
        }

    # Training.

    def practice(self) -> Race:
        coach = self.coach.with_plan(self.plan(BOLD))
        # A longer limit would only make the learner keep room for steps that are never flown.
        seconds = math.ceil(coach.longest(self))
        return dataclasses.replace(
            self, coach=coach, coached=True, duration=min(self.duration, float(seconds))
        )

    def staged(self, progress: Scalar) -> Race:
        return eqx.tree_at(lambda race: race.coach.progress, self, progress)

    # Showing and comparing.

    def baseline(self) -> PathRacer | None:
        if (plan := self.plan(CAREFUL)) is None:
            return None
        loop = RateLoop(self.drone.vehicle, self.drone.handling, self.period, controls.BASELINE)
        return PathRacer(
            plan,
            Geometric(loop, self.period, offboard=self.commanded == "rates"),
            self.layout,
            self.commanded,
        )

    def columns(self, state: RaceState, command: Vector) -> dict[str, Scalar]:
        target = features.ahead(self.layout, state.scenery.gates, state.passed).position
        usual = self.drone.columns(
            state.drone, command if self.commanded == "motors" else state.drone.rotor_speeds, target
        )
        commands = dict(zip(controls.COLUMNS.get(self.commanded, ()), command, strict=False))
        return usual | commands | {"speed_m_per_s": state.body.velocity.norm(), "gates_passed": state.passed}

    def scene(self, state: RaceState, command: Vector) -> Scene:
        course, gates = self.layout, state.scenery.gates
        shapes = [
            drawing.squares(gates, course.square)
            if course.square
            else drawing.spheres(gates.position, course.radius or 0.0)
        ]
        if course.pole:
            shapes.append(drawing.cylinders(state.scenery.poles))
        centre = rows(state.body.position)
        # Other tasks enlarge the vehicle, which here would make a clean pass look like a crash.
        scale = self.drone.vehicle.arm / outlines.ARM
        shapes += [
            dataclasses.replace(each, points=centre + each.points * scale, anchor=None, trail=False)
            for each in self.drone.shapes(state.drone)
        ]
        path = Shape(centre, "dots", width=5.0, trail=True, heat=state.body.velocity.norm())
        return Scene((*shapes, path), extent=rows(state.launch))
