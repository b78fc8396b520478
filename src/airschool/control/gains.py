"""The tuning of the classical controllers, as ratios that hold from one vehicle to the next."""

from typing import NamedTuple

from airschool.core.arrays import Scalar


class Gains(NamedTuple):
    """Found by a search for success, accuracy and smoothness on the presets and two sluggish vehicles.

    The defaults are for `hover` with ideal sensors. Other tasks carry the result of their own search, and
    `tunings` has those for a real estimator.
    """

    response: Scalar = 0.032  # s, to which slow motors are hurried
    rate: Scalar = 1.15  # over the motors' response plus the delay
    yaw: Scalar = 0.08  # of the rate gain
    yaw_share: Scalar = 0.3  # of the agility in yaw that may be used
    heading: Scalar = 0.2  # of the yaw gain
    tilt: Scalar = 0.24  # of the rate gain
    tilt_limit: Scalar = 1.4  # of the root of the agility
    speed: Scalar = 0.95  # of the tilt gain
    position: Scalar = 0.37  # of the speed gain
    braking: Scalar = 0.25  # of the spare thrust
    push: Scalar = 0.48  # the integral of the speed error, relative to the two gains above
    trim: Scalar = 0.25  # the integral of the rate error, relative to the tilt gain
    yaw_trim: Scalar = 1.0  # of that, about the yaw axis
    least_lift: Scalar = 0.7  # of gravity, once it points the way that it should
    patience: Scalar = 0.4  # the most that the speed gain may be, times the lag of a late estimate
    boldness: Scalar = 1.6  # the most spare thrust that it uses, in weights
