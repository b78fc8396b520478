"""A real vehicle's estimate of its own state: late, filtered, biased, drifting, and now and then jumping."""

from typing import Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.random import Random
from airschool.core.rotation import Quaternion
from airschool.core.vector import ZERO, Vector
from airschool.vehicles.body import Body

Positioning = Literal["onboard", "mocap", "flow", "gps", "ideal"]

STAGES = 3  # first-order lags in a row, which stand in for a delay with far less to remember
OFFSET_TIME = 30.0  # s, in which an error in the position fades as fixes come in
LATE_SHARE = 0.25  # of the episodes, that get some of the spare lag


class Errors(NamedTuple):
    """One episode's, drawn from the ranges of an `Estimator`."""

    lag: Scalar
    velocity_filter: Scalar
    gyro_filter: Scalar
    vibration: Scalar
    tilt_bias: Vector  # about x and y
    drift: Vector
    jump: Vector


class Estimate(NamedTuple):
    errors: Errors
    velocities: tuple[Vector, ...]  # after each stage of the lag
    velocity: Vector  # after the filter too
    body_rate: Vector
    offset: Vector  # m, by which the position has drifted and jumped

    @property
    def shift(self) -> Vector:
        """The offset. No command can change it, so it is kept out of the gradient."""
        return jax.lax.stop_gradient(self.offset)


class Estimator(eqx.Module):
    """The sizes of its errors. Each episode draws from zero to these, or between the ends of a pair."""

    lag: tuple[Scalar, Scalar] = (0.0, 0.0)  # s, of the position and the velocity
    velocity_filter: Scalar = 0.0  # s, a time constant
    tilt_bias: Scalar = 0.0  # rad about each level axis
    drift: Scalar = 0.0  # m/s on each axis
    jump: Scalar = 0.0  # m on each axis
    jump_rate: Scalar = 0.0  # jumps a second
    gyro_filter: Scalar = 0.008  # s, a time constant
    vibration: tuple[Scalar, Scalar] = (0.0, 0.2)  # rad/s, the standard deviation that passes that filter
    spare_lag: Scalar = 0.0  # s, added in some of the episodes

    @property
    def usual_lag(self) -> Scalar:
        return (self.lag[0] + self.lag[1]) / 2

    def worsened(self, lag: Scalar = 0.0, vibration: Scalar = 0.0) -> "Estimator":
        """With this much more in every episode."""
        worse = tuple(end + lag for end in self.lag), tuple(end + vibration for end in self.vibration)
        return eqx.tree_at(lambda estimator: (estimator.lag, estimator.vibration), self, worse)

    def start(self, random: Random, body: Body) -> Estimate:
        spare = jnp.maximum(1 - random.uniform() / LATE_SHARE, 0.0) * self.spare_lag
        errors = Errors(
            lag=random.uniform(*self.lag) + spare,
            velocity_filter=random.uniform() * self.velocity_filter,
            gyro_filter=random.uniform() * self.gyro_filter,
            vibration=random.uniform(*self.vibration),
            tilt_bias=random.signed_vector(2) * self.tilt_bias,
            drift=random.signed_vector() * self.drift,
            jump=random.signed_vector() * self.jump,
        )
        return Estimate(errors, (body.velocity,) * STAGES, body.velocity, body.body_rate, ZERO)

    def step(self, estimate: Estimate, body: Body, random: Random, period: float) -> Estimate:
        errors, velocity, velocities = estimate.errors, body.velocity, []
        for earlier in estimate.velocities:
            velocity = low_pass(earlier, velocity, errors.lag / STAGES, period)
            velocities.append(velocity)
        jumps = random.uniform() < self.jump_rate * period
        return Estimate(
            errors=errors,
            velocities=tuple(velocities),
            velocity=low_pass(estimate.velocity, velocity, errors.velocity_filter, period),
            body_rate=low_pass(estimate.body_rate, body.body_rate, errors.gyro_filter, period),
            offset=estimate.offset * (1 - period / OFFSET_TIME) + errors.drift * period + errors.jump * jumps,
        )

    def believed(self, estimate: Estimate, body: Body) -> Body:
        """The state as the estimator has it, before any white noise."""
        errors = estimate.errors
        # A first-order lag trails its input by its time constant times its own speed.
        first, *others = estimate.velocities
        behind = sum(others, first) * (errors.lag / STAGES)
        return Body(
            position=body.position - behind + estimate.shift,
            quaternion=body.quaternion.compose(
                Quaternion(1.0, errors.tilt_bias.x / 2, errors.tilt_bias.y / 2, 0.0)
            ),
            velocity=estimate.velocity + errors.drift,
            body_rate=estimate.body_rate,
        )


def low_pass(earlier: Vector, value: Vector, time_constant: Scalar, period: float) -> Vector:
    """One step of a first-order filter, which trails a ramp by exactly `time_constant`."""
    return earlier + (value - earlier) * (period / (period + time_constant))


FLAWLESS = Estimator(gyro_filter=0.0, vibration=(0.0, 0.0))

# docs/real-vehicles.md says which of these sizes were measured, and which are assumed.
ESTIMATORS = {
    "onboard": Estimator((0.0, 0.04), 0.035, tilt_bias=0.02, drift=0.001, jump=0.2, jump_rate=1 / 1200),
    "mocap": Estimator((0.0, 0.03), 0.06, tilt_bias=0.02, jump=0.02, jump_rate=1 / 1200),
    "flow": Estimator((0.02, 0.06), 0.05, tilt_bias=0.02, drift=0.02, jump=0.05, jump_rate=1 / 120),
    "gps": Estimator((0.0, 0.04), 0.02, tilt_bias=0.03, drift=0.04, jump=0.3, jump_rate=1 / 300),
}
