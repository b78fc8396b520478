"""The baseline's gains for a late, filtered estimate, as `benchmarks/tune_baseline.py` found them."""

from airschool.control.gains import Gains

HOVER = GOTO = ADAPT_ANY = Gains(
    response=0.0122,
    rate=0.836,
    yaw=0.123,
    yaw_share=0.717,
    heading=0.396,
    tilt=0.237,
    tilt_limit=1.71,
    speed=0.617,
    position=0.44,
    braking=0.123,
    push=0.58,
    trim=0.331,
    yaw_trim=0.406,
    patience=0.446,
)
TRACK = Gains(
    response=0.0108,
    rate=0.909,
    yaw=0.219,
    yaw_share=0.59,
    heading=0.394,
    tilt=0.261,
    tilt_limit=1.44,
    speed=0.702,
    position=0.433,
    braking=0.152,
    push=0.379,
    trim=0.228,
    yaw_trim=0.117,
    patience=0.284,
)
AUTOPILOT = OFFBOARD = Gains(
    response=0.0131,
    rate=0.778,
    yaw=0.112,
    yaw_share=0.602,
    heading=0.38,
    tilt=0.232,
    tilt_limit=1.76,
    speed=0.8,
    position=0.299,
    braking=0.095,
    push=0.664,
    trim=0.344,
    yaw_trim=0.65,
    patience=0.512,
)
