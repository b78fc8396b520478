"""Attitude as a unit quaternion (w, x, y, z) that turns body vectors into world vectors."""

from typing import NamedTuple, NoReturn

import jax.numpy as jnp

from airschool.core.arrays import Scalar
from airschool.core.vector import Vector


class Quaternion(NamedTuple):
    w: Scalar
    x: Scalar
    y: Scalar
    z: Scalar

    @staticmethod
    def about(axis: Vector, angle: Scalar) -> Quaternion:
        """A turn by `angle` about the unit vector `axis`."""
        return Quaternion(jnp.cos(angle / 2), *(axis * jnp.sin(angle / 2)))

    @staticmethod
    def from_euler_angles(roll: Scalar, pitch: Scalar, yaw: Scalar) -> Quaternion:
        """Yaw about z, then pitch about the new y, then roll about the new x."""
        halves = Vector(roll, pitch, yaw) * 0.5
        (cr, cp, cy), (sr, sp, sy) = halves.map(jnp.cos), halves.map(jnp.sin)
        return Quaternion(
            cr * cp * cy + sr * sp * sy,
            sr * cp * cy - cr * sp * sy,
            cr * sp * cy + sr * cp * sy,
            cr * cp * sy - sr * sp * cy,
        )

    def euler_angles(self) -> Vector:
        """Roll, pitch and yaw, each between -pi and pi."""
        forward, left, up = self.axes()
        pitch = jnp.arctan2(-forward.z, Vector(left.z, up.z).norm())
        return Vector(jnp.arctan2(left.z, up.z + 1e-12), pitch, jnp.arctan2(forward.y, forward.x + 1e-12))

    def turn_to(self, heading: Scalar) -> Scalar:
        """The shortest turn about the vertical that brings this attitude to `heading`."""
        facing = 2 * jnp.arctan2(self.z, self.w + 1e-12)
        return (heading - facing + jnp.pi) % (2 * jnp.pi) - jnp.pi

    def heading(self) -> Scalar:
        """Where its nose would point if it were levelled, anticlockwise from x, between -pi and pi."""
        return -self.turn_to(0.0)

    def __mul__(self, other: object) -> NoReturn:
        """A tuple's arithmetic would repeat or join its parts."""
        raise TypeError("A Quaternion has no arithmetic. Use its `.compose(other)` or `.to_world(vector)`.")

    def __rmul__(self, other: object) -> NoReturn:
        self.__mul__(other)

    def __add__(self, other: object) -> NoReturn:
        self.__mul__(other)

    def inverse(self) -> Quaternion:
        return Quaternion(self.w, -self.x, -self.y, -self.z)

    def compose(self, other: Quaternion) -> Quaternion:
        """This attitude, followed by the turn `other` about its own body axes."""
        mine, theirs = Vector(*self[1:]), Vector(*other[1:])
        axis = theirs * self.w + mine * other.w + mine.cross(theirs)
        return Quaternion(self.w * other.w - mine.dot(theirs), *axis)

    def normalised(self) -> Quaternion:
        parts = Vector(*self)
        return Quaternion(*(parts / jnp.sqrt(parts.dot(parts))))

    def turned(self, rotation_body: Vector) -> Quaternion:
        """The attitude after a small turn, given as axis times angle in the body frame."""
        # Series for the half-angle's cosine and sine, and one Newton step back to unit length. With no
        # root or division, the gradient is finite at rest.
        squared = rotation_body.dot(rotation_body)
        parts = Vector(*self)
        restore = 1.5 - 0.5 * parts.dot(parts)
        cosine = 1 - squared * (1 / 8 - squared * (1 / 384))
        sine = 1 / 2 - squared * (1 / 48 - squared * (1 / 3840))
        return self.compose(Quaternion(cosine * restore, *(rotation_body * (sine * restore))))

    def axes(self) -> tuple[Vector, Vector, Vector]:
        """The body's forward, left and up directions in the world."""
        w, x, y, z = self
        x2, y2, z2 = x + x, y + y, z + z
        xx, yy, zz, xy, xz, yz = x * x2, y * y2, z * z2, x * y2, x * z2, y * z2
        wx, wy, wz = w * x2, w * y2, w * z2
        return (
            Vector(1 - yy - zz, xy + wz, xz - wy),
            Vector(xy - wz, 1 - xx - zz, yz + wx),
            Vector(xz + wy, yz - wx, 1 - xx - yy),
        )

    def to_world(self, vector_body: Vector) -> Vector:
        forward, left, up = self.axes()
        return forward * vector_body.x + left * vector_body.y + up * vector_body.z

    def to_body(self, vector_world: Vector) -> Vector:
        return Vector(*(axis.dot(vector_world) for axis in self.axes()))

    def vertical(self) -> Vector:
        """The world's up direction in the body frame."""
        return Vector(*(axis.z for axis in self.axes()))

    def levelled(self) -> Quaternion:
        """The nearest level attitude."""
        # The offset settles the tie when the body is exactly upside down.
        return Quaternion(self.w + 1e-9, 0.0, 0.0, self.z).normalised()


LEVEL = Quaternion(1.0, 0.0, 0.0, 0.0)
