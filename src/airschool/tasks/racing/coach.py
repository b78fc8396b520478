"""What a racer is paid in practice. It first follows a guide, and then is charged for time and risk."""

import dataclasses
from typing import TYPE_CHECKING

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from airschool.core.arrays import Flag, Scalar
from airschool.core.settings import derived, setting
from airschool.core.vector import UP, Vector
from airschool.tasks.racing import controls
from airschool.tasks.racing.features import ahead, usual_leg
from airschool.tasks.racing.judge import STOP_RADIUS, Verdict, hazards
from airschool.tasks.racing.planning import RacePlan
from airschool.tasks.racing.records import RaceState
from airschool.vehicles.body import Body
from airschool.worlds.obstacles import Gates

if TYPE_CHECKING:
    from airschool.tasks.racing.task import Race

PATIENCE = 0.8  # s past a leg's planned time, at which a practice race is given up
BEHIND = -0.1  # the cosine of the angle from a gate's axis
SLOWER = 1.2  # than the plan, which the guide is


class Coach(eqx.Module):
    """Crashes do not end a practice race, and near misses count as passes, so that both have a gradient."""

    guided: float = setting(0.14, "Share of the training in which it follows the guide.", gt=0, le=1)
    first_caution: float = setting(
        3.0, "Time charged for coming too near, once it races.", "s/m", ge=0, le=1e5
    )
    caution: float = setting(60.0, "The same at the end of training.", "s/m", ge=0, le=1e5)
    softness: float = setting(0.01, "How near is too near, on a course with 2 m legs.", "m", gt=0, le=10)
    berth: float = setting(0.0, "Further room that it keeps from poles.", "m", ge=0, le=10)
    smoothness: float = setting(0.002, "Time charged for a change in the command.", "s", ge=0, le=1e3)
    first_fade: float = setting(0.06, "Share of the gradient that each step loses at first.", ge=0, le=1)
    plan: RacePlan | None = derived()
    progress: Scalar = eqx.field(default=1.0, repr=False)

    def with_plan(self, plan: RacePlan | None) -> "Coach":
        return dataclasses.replace(self, plan=plan)

    @property
    def racing(self) -> Scalar:
        """From 0 while it follows the guide, to 1 once it races."""
        return jnp.clip((self.progress / self.guided - 1) / 0.6, 0.0, 1.0)

    def eased(self, free: Body, stopped: Body) -> Body:
        """The body as the floor has `stopped` it, with a gradient as if it were `free`.

        While it is guided that gradient also fades, as a beginner's flight is too wild to look through.
        """
        kept = 1 - self.first_fade * jnp.maximum(1 - self.progress / (1.6 * self.guided), 0.0)
        return jax.tree.map(
            lambda true, soft: jax.lax.stop_gradient(true - kept * soft) + kept * soft, stopped, free
        )

    def longest(self, race: "Race") -> float:
        """The seconds for which a practice race may last."""
        if self.plan is None:
            return race.legs * (usual_leg(race.layout) / float(self._cruise(race)) + 0.9)
        return 1.15 * SLOWER * float(self.plan.durations.sum()) + PATIENCE

    def is_lost(self, race: "Race", state: RaceState) -> Flag:
        return state.leg_time > self._guide(race, state)[1] + PATIENCE

    def rewards(
        self, race: "Race", before: RaceState, command: Vector, after: RaceState, verdict: Verdict
    ) -> dict[str, Scalar]:
        racing, scale = self.racing, usual_leg(race.layout) / 2
        guide, planned_time = jax.lax.stop_gradient(self._guide(race, before))
        overdue = before.leg_time > planned_time
        astray = (before.body.position - guide).norm(0.1 * scale) / scale

        later = jnp.clip((self.progress - self.guided) / 0.7, 0.0, 1.0)
        caution = (self.first_caution + (self.caution - self.first_caution) * later) * (0.02 + 0.98 * racing)
        # On a larger course a centimetre means less, and least of all where there is no frame to hit.
        caution /= scale if race.layout.square else scale**2
        softness = self.softness * scale**0.5

        def shortfall(margin: jax.Array) -> jax.Array:
            return softness * jax.nn.softplus(-margin / softness)

        change = (command - jax.lax.stop_gradient(before.drone.last_command)) / controls.ranges(
            race.commanded, race.drone, Vector(*race.top_rates)
        )
        poles = np.array([name.startswith("hit_pole") for name in hazards(race.layout)])
        terms = {
            "time": -race.period * racing,
            "guide": -race.period * astray * jnp.maximum(2 * (1 - racing), 1.0 * overdue),
            "risk": -caution * shortfall(verdict.clearances - self.berth * poles).sum(),
            "miss": -caution * shortfall(verdict.margins).sum(),
            "jitter": -self.smoothness * change.dot(change),
        }
        if race.layout.square and not race.layout.stop:
            terms["finish"] = race.period * racing * self._early(race, before, after)
        if race.layout.stop:
            terms["stop"] = (
                -race.period * 4 * self._overshoot(race, after) * (before.passed >= race.layout.length)
            )
        # In these units the gradient is as steep on a large course as on a small one.
        return {name: term * max(scale, 1.0) ** 2 for name, term in terms.items()}

    def _early(self, race: "Race", before: RaceState, after: RaceState) -> Scalar:
        """The share of the last step that lies past the line.

        Without its gradient, a racer that shuns the frame comes to glide along the line and never cross it.
        """
        gate = ahead(race.layout, before.scenery.gates, before.passed)
        behind, beyond = (gate.local(state.body.position).x for state in (before, after))
        finishes = (before.passed < race.legs) & (after.passed == race.legs)
        return finishes * beyond / jax.lax.stop_gradient(jnp.maximum(beyond - behind, 0.005))

    def _overshoot(self, race: "Race", state: RaceState) -> Scalar:
        """By how much hard braking would miss the stop, once it is time to brake."""
        assert race.layout.stop
        velocity, offset = state.body.velocity, Vector(*race.layout.stop) - state.body.position
        braking = 0.8 * race.drone.handling.thrust_to_weight * race.drone.vehicle.gravity
        run, radius = velocity * (velocity.norm(0.1) / (2 * braking)), race.layout.radius or STOP_RADIUS
        return (offset - run).norm(radius / 3) * (offset.norm() < run.norm() + 2 * radius)

    def _cruise(self, race: "Race") -> Scalar:
        return (
            0.35
            * (usual_leg(race.layout) * race.drone.handling.thrust_to_weight * race.drone.vehicle.gravity)
            ** 0.5
        )

    def _guide(self, race: "Race", state: RaceState) -> tuple[Vector, Scalar]:
        """Where the guide is, and how long it takes over this leg. It starts each leg with the racer."""
        course, leg = race.layout, jnp.minimum(state.passed, race.legs - 1)
        last, next_ = (ahead(course, state.scenery.gates, leg - back) for back in (1, 0))
        if self.plan is None:
            return self._curve(race, state, last, next_)
        duration = jnp.asarray(self.plan.durations)[leg] * SLOWER
        position = self.plan.at(leg, state.leg_time / SLOWER)[0]
        rough = [ahead(course, state.scenery.rough_gates, leg - back).position for back in (1, 0)]
        share = jnp.minimum(state.leg_time / duration, 1.0)
        shift = (last.position - rough[0]) * ((1 - share) * (leg > 0)) + (next_.position - rough[1]) * share
        return position + shift, duration

    def _curve(self, race: "Race", state: RaceState, last: Gates, next_: Gates) -> tuple[Vector, Scalar]:
        """With no plan, it is a cubic that leaves one gate and enters the next along their axes."""
        first, cruise = 1.0 * (state.passed == 0), self._cruise(race)
        start = last.position + (state.launch - last.position) * first
        leaving, entering = last.quaternion.axes()[0], next_.quaternion.axes()[0]
        leg = next_.position - start
        onward = leaving.dot(leg) / leg.norm()
        duration = leg.norm() / cruise + 0.3 * jnp.maximum(1 - onward, 1.5 * first)
        # For a gate that lies behind, it backs out of the last one, and so keeps clear of its frame.
        leaving = leaving * (cruise * jnp.where(onward > BEHIND, 0.9, -0.8) * (1 - first)) + UP * (
            0.3 * cruise * first
        )
        share = jnp.minimum(state.leg_time / duration, 1.0)
        rest = 1 - share
        position = start + leg * (share**2 * (3 - 2 * share))
        position += (leaving * rest - entering * (0.8 * cruise * share)) * (duration * share * rest)
        return position + entering * (cruise * jnp.clip(state.leg_time - duration, 0.0, 0.1)), duration
