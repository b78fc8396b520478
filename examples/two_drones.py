"""Two drones swap places without touching. One policy flies both.

airschool train examples/two_drones.py:TwoDrones
"""

import jax.numpy as jnp

import airschool
from airschool import Each, Guided, Measure, Readings, Target, Vector

CENTRE, BOTH = Vector(0.0, 0.0, 5.0), (0, 1)


class TwoDrones(airschool.Task):
    """They start 3 m apart. Success is each holding the other's place, never having been within 0.3 m."""

    drone = airschool.Drone()  # It holds no state, so it serves both.
    throw = airschool.Throw(position=0.1, velocity=0.3, tilt=0.3)
    reward = airschool.RewardWeights(alive=4.0, near=1.0)
    period, duration, hold, differentiable = 0.01, 6.0, 1.0, True
    recipes = airschool.drone_recipes(iterations=1600, restart=0.2, learning_rate=0.006, slope_limit=20.0)
    recipes["bptt"]["network.widths"] = (64, 64)

    @property
    def actions(self):
        return self.drone.actions + self.drone.actions

    def reset(self, random):
        bearing = random.uniform(-jnp.pi, jnp.pi)
        half = Vector(jnp.cos(bearing), jnp.sin(bearing), 0.0) * 1.5
        drones = [self.drone.reset(random, self.throw.draw(random, CENTRE + way)) for way in (half, -half)]
        return airschool.Record(drones=drones, goals=[Target(CENTRE - half), Target(CENTRE + half)])

    def step(self, state, command, random):
        return state | {"drones": [self.drone.step(state.drones[n], command[n], random) for n in BOTH]}

    def sense(self, state, random):
        return Readings(drones=[self.drone.sense(state.drones[n], random, state.goals[n]) for n in BOTH])

    def gap(self, state):
        return (state.drones[0].body.position - state.drones[1].body.position).norm()

    def error(self, state):
        return jnp.maximum(*[(state.drones[n].body.position - state.goals[n].position).norm() for n in BOTH])

    def rewards(self, before, command, after):
        terms = {"gap": -60 * jnp.maximum(1.0 - self.gap(after), 0.0) ** 2}
        for n in BOTH:
            own = self.reward.terms(self.drone, before.drones[n], command[n], after.drones[n], after.goals[n])
            terms[f"drone_{n}"] = sum(own.values())
        return terms

    def endings(self, state):
        return {"touched": self.gap(state) < 0.3, "strayed": self.error(state) > 6}

    def at_goal(self, state):
        return self.error(state) < 0.05

    def measures(self, before, command, after):
        return {"final_error": Measure(self.error(after), "m"), "gap": Measure(self.gap(after), "m", "min")}

    def initial_recall(self):
        return [self.drone.initial_recall() for _ in BOTH]

    def observation(self, readings, recall):
        parts = {}
        for n, own in enumerate(readings.drones):
            other = own.quaternion.to_body(readings.drones[1 - n].position - own.position)
            parts[f"drone_{n}"] = self.drone.observation(own, recall[n])
            parts[f"seen_by_{n}"] = other / (0.3 + other.dot(other))  # It fades with the distance.
        return parts

    def command(self, action, readings, recall):
        return [self.drone.command(action.reshape(2, -1)[n], readings.drones[n], recall[n]) for n in BOTH]

    def remember(self, recall, readings, command):
        return [self.drone.remember(recall[n], readings.drones[n], command[n]) for n in BOTH]

    def baseline(self):
        def keep_right(own):
            way = own.target.position - own.position
            return own | {"target": Target(own.target.position + Vector(way.y, -way.x, 0.0) * 0.3)}

        return Guided(Each(Guided(self.drone.baseline(), keep_right), 2), lambda readings: readings.drones)

    def scene(self, state, command):
        return airschool.Scene(self.drone.shapes(state.drones[0]) + self.drone.shapes(state.drones[1]))
