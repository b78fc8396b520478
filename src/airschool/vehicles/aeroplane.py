"""A fixed-wing aircraft in the vertical plane, on and just above a runway."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.vector import Vector, clip
from airschool.vehicles.atmosphere import SEA_LEVEL_DENSITY, Weather
from airschool.vehicles.body import GRAVITY, translate


class Jet(eqx.Module):
    static_thrust: Scalar  # N, all engines, at sea level
    bypass_ratio: Scalar

    def thrust(self, airspeed: Scalar, weather: Weather) -> Scalar:
        """Its fall with speed is Bartel and Young's (2008), as fitted in OpenAP."""
        mach, bypass = airspeed / weather.sound_speed, self.bypass_ratio
        linear = 0.3795 * (1 + bypass) / ((1 + 0.82 * bypass) * (0.0606 * bypass + 0.6337)) ** 0.5
        with_speed = 1 - linear * mach + (0.2301 + 0.1901 * bypass**0.5) * mach * mach
        return self.static_thrust * with_speed * _power(weather.density / SEA_LEVEL_DENSITY, 0.7)


class Propeller(eqx.Module):
    static_thrust: Scalar  # N, at sea level
    top_speed: Scalar  # m/s, at which the thrust would be zero

    def thrust(self, airspeed: Scalar, weather: Weather) -> Scalar:
        """A piston engine loses a little more than the air does (Gagg and Farrar, 1934)."""
        with_speed = jnp.maximum(1 - (airspeed / self.top_speed) ** 2, 0.0)
        return self.static_thrust * with_speed * (1.132 * weather.density / SEA_LEVEL_DENSITY - 0.132)


class AeroplaneState(NamedTuple):
    position: Vector  # m: along the runway, and the main wheels' height
    velocity: Vector  # m/s, over the ground
    pitch: Scalar  # rad, nose up
    mass: Scalar  # kg


class Aeroplane(eqx.Module):
    """As it takes off: the coefficients include its flaps and gear."""

    mass: Scalar  # kg, the most at take-off
    area: Scalar  # m²
    span: Scalar  # m
    wing_height: Scalar  # m, standing on the runway
    zero_lift: Scalar  # the lift coefficient at no angle of attack
    lift_slope: Scalar  # 1/rad
    stall_angle: Scalar  # rad
    zero_drag: Scalar  # the drag coefficient at no lift
    induced_drag: Scalar  # k in C_D = C_D0 + k C_L²
    friction: Scalar  # of the wheels, rolling
    ground_pitch: Scalar  # rad, with all wheels down
    tail_angle: Scalar  # rad, the pitch at which the tail meets the runway
    tail_arm: Scalar  # m, from the main wheels back to that point
    pitch_rate: Scalar  # rad/s, the most
    rotation_speed: Scalar  # of the stall speed: below this the elevator cannot raise the nose
    fuel_per_thrust: Scalar  # kg/(N s)
    engine: Jet | Propeller
    # The standard procedure. Speeds are multiples of the stall speed.
    safe_speed: Scalar
    rotate_at: Scalar
    climb_pitch: Scalar  # rad

    def stall_speed(self, mass: Scalar, weather: Weather) -> Scalar:
        """The true airspeed at which its most lift equals its weight, away from the ground."""
        most = self.zero_lift + self.lift_slope * self.stall_angle
        return jnp.sqrt(2 * mass * GRAVITY / (weather.density * self.area * most))

    def airflow(self, state: AeroplaneState, weather: Weather) -> tuple[Scalar, Scalar]:
        """The airspeed, negative while a tailwind overtakes it, and the angle of attack."""
        ahead, climb = state.velocity.x + weather.headwind, state.velocity.y
        # Flight paths stay well under 45°, and the offset keeps the angle defined at rest.
        path_angle = jnp.arctan(climb / (abs(ahead) + 1e-3))
        return jnp.sign(ahead) * Vector(ahead, climb).norm(), state.pitch - path_angle

    def coefficients(self, attack: Scalar, height: Scalar) -> tuple[Scalar, Scalar]:
        """Of lift and of drag."""
        # The share of the downwash that the ground cancels (Torenbeek, 1982). By lifting-line theory, that
        # both lowers the induced drag and steepens the lift.
        cancelled = jnp.exp(-2.48 * _power(2 * (height + self.wing_height) / self.span, 0.768))
        boost = 1 / (1 - cancelled * self.lift_slope * self.area / (jnp.pi * self.span**2))
        stalled = jnp.maximum(attack - self.stall_angle, 0.0)
        most = self.zero_lift + self.lift_slope * self.stall_angle
        # Near the ground the wing stalls no later, and lifts no more than its most.
        attached = jnp.minimum((self.zero_lift + self.lift_slope * attack) * boost, most)
        lift = attached * jnp.maximum(1 - 3 * stalled, 0.5)
        return lift, self.zero_drag + self.induced_drag * (1 - cancelled) * attached**2 + stalled

    def forces(self, state: AeroplaneState, throttle: Scalar, weather: Weather) -> tuple[Vector, Scalar]:
        """The sum of thrust, lift, drag and weight, and the thrust alone."""
        airspeed, attack = self.airflow(state, weather)
        lift, drag = self.coefficients(attack, state.position.y)
        air = state.velocity + Vector(weather.headwind, 0.0)
        across = Vector(-air.y, air.x) * (airspeed > 0)
        aerodynamic = (across * lift - air * drag) * (0.5 * weather.density * self.area * jnp.abs(airspeed))
        thrust = throttle * self.engine.thrust(jnp.maximum(airspeed, 0.0), weather)
        pushing = Vector(jnp.cos(state.pitch), jnp.sin(state.pitch)) * thrust
        return aerodynamic + pushing - Vector(0.0, state.mass * GRAVITY), thrust

    def tail_clearance(self, height: Scalar, pitch: Scalar) -> Scalar:
        """The further pitch, in radians, that would put the tail on the runway."""
        return self.tail_angle + height / self.tail_arm - pitch

    def step(
        self, state: AeroplaneState, throttle: Scalar, elevator: Scalar, weather: Weather, duration: Scalar
    ) -> tuple[AeroplaneState, Scalar]:
        """`elevator`, from -1 to 1, is a share of the pitch rate that this airspeed allows.

        Also returns the speed at which it came down on the runway, or 0.
        """
        force, thrust = self.forces(state, throttle, weather)
        load = jnp.where(state.position.y <= 0, jnp.maximum(-force.y, 0.0), 0.0)
        friction = jnp.minimum(self.friction * load, force.x + state.mass * state.velocity.x / duration)
        # Not `force.y + load`, which need not round to exactly zero.
        upward = jnp.where(state.position.y <= 0, jnp.maximum(force.y, 0.0), force.y)
        acceleration = Vector(force.x - friction, upward) / state.mass
        (x, height), (speed, climb) = translate(state.position, state.velocity, acceleration, duration)
        down = height <= 0

        # The elevator's moment goes with the dynamic pressure, and is all there at the stall speed.
        pressure = (self.airflow(state, weather)[0] / self.stall_speed(state.mass, weather)) ** 2
        authority = clip((pressure - self.rotation_speed**2) / (1 - self.rotation_speed**2), 0.0, 1.0)
        pitch = state.pitch + elevator * authority * self.pitch_rate * duration
        after = AeroplaneState(
            position=Vector(x, jnp.where(down, 0.0, height)),
            velocity=Vector(speed, jnp.where(down, 0.0, climb)),
            pitch=jnp.where(down & (pitch < self.ground_pitch), self.ground_pitch, pitch),
            mass=state.mass - self.fuel_per_thrust * thrust * duration,
        )
        return after, jnp.where(down, -climb, 0.0)


def _power(base: Scalar, exponent: float) -> Scalar:
    """XLA takes logarithms and exponentials a vector at a time, but powers one by one."""
    return jnp.exp(exponent * jnp.log(base))
