"""The built-in tasks and learners by name. Listing them imports nothing."""

import pkgutil
from typing import Any, NamedTuple

from airschool.core.errors import unknown


class Entry(NamedTuple):
    where: str
    summary: str


TASKS = {
    "autopilot": Entry(
        "airschool.tasks.autopilot.task:Autopilot", "one policy for a whole flight, from take-off to landing"
    ),
    "hover": Entry("airschool.tasks.hover:Hover", "recover from a throw and hold a point"),
    "liftoff": Entry("airschool.tasks.liftoff:Liftoff", "leave the ground"),
    "goto": Entry("airschool.tasks.goto:Goto", "reach a far point, with a heading"),
    "land": Entry("airschool.tasks.land:Land", "touch down softly on a pad"),
    "track": Entry("airschool.tasks.track:Track", "follow a path"),
    "race": Entry("airschool.tasks.racing.task:Race", "fly through gates against the clock"),
    "course": Entry("airschool.tasks.course.task:Course", "the Udacity exercise, on right physics"),
    "adapt": Entry(
        "airschool.tasks.adaptive.adapt:Adapt", "fly a Crazyflie whose dynamics are unknown and change"
    ),
    "adapt-any": Entry(
        "airschool.tasks.adaptive.adapt_any:AdaptAny", "fly any quadrotor, told nothing about it"
    ),
    "lander-2d": Entry("airschool.tasks.landers.lander_2d:Lander2D", "land between the flags, in a plane"),
    "lander-3d": Entry("airschool.tasks.landers.lander_3d:Lander3D", "land on the pad, in three dimensions"),
    "pursuit": Entry("airschool.tasks.landers.pursuit:Pursuit", "catch a ball seen by an event camera"),
    "takeoff": Entry("airschool.tasks.takeoff.task:Takeoff", "the shortest safe take-off of an aeroplane"),
    "takeoff-classic": Entry("airschool.tasks.takeoff.classic:TakeoffClassic", "the published model of it"),
    "herd-one": Entry("airschool.tasks.herding.herd:HerdOne", "drive one ground robot over the green edge"),
    "herd-classic": Entry("airschool.tasks.herding.classic:HerdClassic", "the published form of that"),
    "herd": Entry("airschool.tasks.herding.herd:Herd", "IARC Mission 7 in full"),
}

LEARNERS = {
    "bptt": Entry("airschool.learners.bptt:BPTT", "gradients through the physics"),
    "ppo": Entry("airschool.learners.ppo:PPO", "proximal policy optimisation"),
    "ddpg": Entry("airschool.learners.ddpg:DDPG", "deep deterministic policy gradient"),
    "td3": Entry("airschool.learners.ddpg:TD3", "DDPG with twin critics and a delayed actor"),
    "sac": Entry("airschool.learners.sac:SAC", "soft actor-critic"),
    "dqn": Entry("airschool.learners.dqn:DQN", "double, duelling deep Q-learning"),
    "hill-climb": Entry("airschool.learners.search:HillClimb", "random search with adaptive noise"),
    "es": Entry("airschool.learners.search:EvolutionStrategy", "an evolution strategy"),
    "extractor": Entry(
        "airschool.learners.extractor:Extractor", "a teacher, and a GRU that estimates the dynamics"
    ),
    "distill": Entry(
        "airschool.learners.distill:Distill", "a small copy of a run's policy; see `airschool distill`"
    ),
}


def look_up(kind: str, name: str, entries: dict[str, Entry]) -> Any:
    if name not in entries:
        raise unknown(kind, name, entries)
    return pkgutil.resolve_name(entries[name].where)
