"""A rotor's thrust curve, in terms that a flight determines one at a time."""

from typing import NamedTuple

from airschool.core.arrays import Scalar
from airschool.core.vector import Vector

SQUARE_LAW_TOLERANCE = 0.1  # an exponent no further above 2 than this is taken as 2


class ThrustCurve(NamedTuple):
    """A quadratic. Any flight gives its `thrust`, climbs its `exponent`, and only deep drops `at_rest`."""

    speed: Scalar  # a usual rotor speed, from 0 to 1
    thrust: Scalar  # N, at that speed
    exponent: Scalar  # d log(thrust) / d log(speed) there: 1 for proportion, and 2 for the square law
    at_rest: Scalar  # the thrust at zero speed, as a share of `thrust`

    @staticmethod
    def of(coefficients: Vector, speed: Scalar) -> ThrustCurve:
        constant, linear, square = coefficients
        thrust = constant + linear * speed + square * speed**2
        return ThrustCurve(speed, thrust, speed * (linear + 2 * square * speed) / thrust, constant / thrust)

    def coefficients(self) -> Vector:
        linear = 2 - self.exponent - 2 * self.at_rest
        square = self.exponent - 1 + self.at_rest
        return Vector(self.at_rest, linear / self.speed, square / self.speed**2) * self.thrust

    def rising(self) -> ThrustCurve:
        """The nearest curve that rises from rest to full speed, and is the same about the usual speed.

        Its thrust at rest is negative only if it is steeper than the square law, as behind a dead band.
        """
        speed, exponent = float(self.speed), float(self.exponent)
        if 2 < exponent < 2 + SQUARE_LAW_TOLERANCE:
            exponent = 2.0
        most = 1 - exponent / 2  # With more, it would dip after rest.
        # With less, its derivative would more than halve on the way to full speed.
        least = 1 - exponent - exponent * speed / (4 * max(1 - speed, 1e-6))
        return self._replace(exponent=exponent, at_rest=min(max(float(self.at_rest), least, 0.0), most))
