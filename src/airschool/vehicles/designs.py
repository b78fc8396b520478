"""Quadrotors of every size and build, drawn at random."""

from collections.abc import Callable

import equinox as eqx

from airschool.core.arrays import Scalar
from airschool.core.random import Random
from airschool.core.settings import Span, setting
from airschool.core.vector import Vector
from airschool.vehicles.body import GRAVITY
from airschool.vehicles.multirotor import Multirotor

# A Crazyflie's rotors are 28 mm out on each axis and it weighs 30.6 g. Sizes go as the cube root of mass.
REACH = 0.028 / 0.0306 ** (1 / 3)


class Designs(eqx.Module):
    """Each setting is the two ends of a range. All are X-shaped, with rotors in Crazyflie order."""

    mass: Span = setting((0.02, 5.0), "Mass, uniform in its cube root.", "kg", within=(0.001, 1000))
    thrust_to_weight: Span = setting((1.4, 5.0), "Full thrust over weight.", within=(1.1, 20))
    size: Span = setting(
        (0.65, 1.25), "Arm, relative to a Crazyflie scaled up to that mass.", within=(0.1, 10)
    )
    agility: Span = setting(
        (40.0, 1200.0), "Arm times a rotor's full thrust, over roll inertia.", "rad/s²", within=(1, 10_000)
    )
    torque_per_thrust: Span = setting(
        (0.004, 0.05), "Yaw torque for a newton of thrust.", "m", within=(0.0001, 1)
    )
    lag_rising: Span = setting((0.015, 0.1), "Motor lag when speeding up.", "s", within=(0, 1))
    lag_falling: Span = setting((0.015, 0.3), "Motor lag when slowing down.", "s", within=(0, 1))
    linear_thrust: float = setting(0.4, "The most of the thrust that is linear in speed.", ge=0, le=0.9)
    drag: float = setting(0.5, "The most drag, over mass and speed.", "1/s", ge=0, le=10)
    force: float = setting(0.1, "Scale of a steady force, as in RAPTOR: see the docs.", ge=0, le=1)

    def draw(self, random: Random) -> Multirotor:
        return self.design(random.uniform, random.noise_vector())

    def typical(self) -> Multirotor:
        return self.design(lambda: 0.5, Vector(0.0, 0.0, 0.0))

    def design(self, share: Callable[[], Scalar], push: Vector) -> Multirotor:
        """`share` gives a number from 0 to 1 for each choice."""

        def within(span: Span, power: float = 1.0) -> Scalar:
            """Uniform in this root of the quantity, so a higher `power` favours the low end."""
            low, high = (end ** (1 / power) for end in span)
            return (low + (high - low) * share()) ** power

        mass, thrust_to_weight = within(self.mass, 3), within(self.thrust_to_weight, 2)
        reach = REACH * mass ** (1 / 3) * within(self.size)
        full = thrust_to_weight * mass * GRAVITY / 4
        roll_inertia = reach * 2**0.5 * full / within(self.agility, 2)
        constant, linear = 0.05 * share(), self.linear_thrust * share()
        return Multirotor(
            mass=mass,
            inertia=Vector(1.0, 1.0, 1.85) * roll_inertia,
            rotor_x=Vector(1.0, -1.0, -1.0, 1.0) * reach,
            rotor_y=Vector(-1.0, -1.0, 1.0, 1.0) * reach,
            thrust_curve=Vector(constant, linear, 1 - constant - linear) * full,
            thrust_scale=Vector(1.0, 1.0, 1.0, 1.0),
            yaw_per_thrust=Vector(-1.0, 1.0, -1.0, 1.0) * within(self.torque_per_thrust, 2),
            lag_rising=within(self.lag_rising),
            lag_falling=within(self.lag_falling),
            linear_drag=Vector(1.0, 1.0, 1.0) * (self.drag * mass * share() ** 2),
            quadratic_drag=Vector(0.0, 0.0, 0.0),
            push=push * (self.force * thrust_to_weight * (thrust_to_weight - 1) * share()),
        )
