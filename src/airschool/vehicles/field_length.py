"""A bound on how short a take-off can be."""

import jax
import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.vector import Vector
from airschool.vehicles.aeroplane import Aeroplane, AeroplaneState
from airschool.vehicles.atmosphere import Weather
from airschool.vehicles.body import GRAVITY


def least_distance(vehicle: Aeroplane, mass: Scalar, weather: Weather, height: float) -> jax.Array:
    """To roll up to the safe speed and climb `height` at it, with only a roll's drag; infinite if it
    cannot.
    """
    safe = vehicle.safe_speed * vehicle.stall_speed(mass, weather)
    speeds = jnp.linspace(0, jnp.maximum(safe - weather.headwind, 0.0), 200)

    def forces_at(speed: Scalar) -> tuple[Vector, jax.Array]:
        rolling = AeroplaneState(Vector(0.0, 0.0), Vector(speed, 0.0), vehicle.ground_pitch, mass)
        force, thrust = vehicle.forces(rolling, 1.0, weather)
        return force, jnp.asarray(thrust)

    force, thrust = jax.vmap(forces_at)(speeds)
    pushing = force.x - vehicle.friction * jnp.maximum(-force.y, 0.0)
    pressure = 0.5 * weather.density * vehicle.area * safe**2
    climbing = (
        thrust[-1] - pressure * vehicle.zero_drag - vehicle.induced_drag * (mass * GRAVITY) ** 2 / pressure
    )
    distance = (
        jnp.trapezoid(mass * speeds / pushing, speeds)
        + height * mass * GRAVITY / pushing[-1] * speeds[-1] / safe
    )
    return jnp.where((pushing.min() > 0) & (climbing > 0), distance, jnp.inf)
