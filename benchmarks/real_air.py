"""A multirotor simulator with a real vehicle's flaws: late, filtered and shaken sensors, and weak motors.

It shares no code with airschool, so a policy cannot score here by fitting airschool's own physics.
Every array has the flights along its first axis. Frames are those of docs/conventions.md.
"""

from dataclasses import dataclass, fields
from types import SimpleNamespace

import numpy as np
from scipy.signal import butter

STEP, GRAVITY = 0.002, 9.80665


@dataclass(frozen=True)
class Vehicle:
    """Rotors stand on a circle, clockwise from the front right, and alternate in spin."""

    name: str
    mass: float
    inertia: tuple[float, float, float]
    rotors: int
    arm: float
    thrust: float  # N, of one rotor at top speed
    torque_per_thrust: float
    lag: float
    top_speed: float  # rad/s
    drag: float = 0.3  # 1/s, of the rotors in a hover

    @property
    def hover(self):
        """The share of full thrust that carries the weight."""
        return self.mass * GRAVITY / (self.rotors * self.thrust)

    @property
    def layout(self):
        """Each rotor's x, y and spin, which is 1 for anticlockwise."""
        index = np.arange(self.rotors)
        angle = -2 * np.pi * (index + 0.5) / self.rotors
        return self.arm * np.cos(angle), self.arm * np.sin(angle), (-1.0) ** index

    @property
    def effect(self):
        """The thrust and three torques that a newton on each rotor gives."""
        x, y, spin = self.layout
        return np.stack([np.ones(self.rotors), y, -x, -spin * self.torque_per_thrust], axis=1)

    def toml(self):
        """The nominal vehicle, as an airschool vehicle file."""
        drag = round(self.drag * self.mass, 6)
        text = (
            f'name = "{self.name}"\nmass = {self.mass}\ninertia = {list(self.inertia)}\n\n'
            f"[motor]\nthrust = [0.0, 0.0, {self.thrust}]\ntorque_per_thrust = {self.torque_per_thrust}\n"
            f"lag = [{self.lag}, {self.lag}]\n\n[drag]\nlinear = [{drag}, {drag}, 0.0]\n"
        )
        for x, y, spin in zip(*self.layout, strict=True):
            text += f"\n[[rotor]]\nposition = [{x:.6f}, {y:.6f}, 0.0]\n"
            text += f'spin = "{"ccw" if spin > 0 else "cw"}"\n'
        return text


VEHICLES = {
    vehicle.name: vehicle
    for vehicle in [
        Vehicle("crazyflie", 0.033, (1.7e-5, 1.7e-5, 2.9e-5), 4, 0.046, 0.13, 0.006, 0.07, 2400),
        Vehicle("quadrotor", 1.2, (0.012, 0.012, 0.022), 4, 0.225, 8.24, 0.016, 0.04, 950),
        Vehicle("hexacopter", 1.8, (0.03, 0.03, 0.055), 6, 0.275, 8.24, 0.016, 0.04, 950),
    ]
}


@dataclass(frozen=True)
class Flaws:
    """What one flight suffers. Times are in seconds, and a filter of 0 Hz is none."""

    command_delay: float = 0
    estimate_delay: float = 0  # of position and velocity
    velocity_filter: float = 0
    gyro_filter: float = 0
    vibration: float = 0  # rad/s; the rotors together have the power of one sine of this amplitude
    tilt_bias: float = 0
    noise: float = 1  # times 2 mm, 2 cm/s and 0.02 rad/s
    thrust_loss: float = 0
    sag: float = 0  # share of the thrust lost in each second
    yaw_imbalance: float = 0  # extra torque of the anticlockwise rotors
    motor_dies: float = np.inf  # when one rotor stops; flights take the rotors in turn


def cross(a, b):
    """Several times faster than NumPy's on small arrays."""
    return a[:, [1, 2, 0]] * b[:, [2, 0, 1]] - a[:, [2, 0, 1]] * b[:, [1, 2, 0]]


def rotate(quaternion, vector):
    twice = 2 * cross(quaternion[:, 1:], vector)
    return vector + quaternion[:, :1] * twice + cross(quaternion[:, 1:], twice)


def body_z(quaternion):
    w, x, y, z = quaternion.T
    return np.stack([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)], axis=1)


def turned(quaternion, angle):
    """The attitude after a small turn about the body's axes."""
    w, axis, half = quaternion[:, :1], quaternion[:, 1:], angle / 2
    result = quaternion + np.hstack([-(axis * half).sum(1, keepdims=True), w * half + cross(axis, half)])
    return result / np.sqrt((result**2).sum(1, keepdims=True))


def heading_of(quaternion):
    w, x, y, z = quaternion.T
    return np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def level(heading):
    return np.stack([np.cos(heading / 2), 0 * heading, 0 * heading, np.sin(heading / 2)], axis=1)


class Delay:
    """A ring buffer that holds back each flight's signal by that flight's own time."""

    def __init__(self, seconds, first):
        self.steps, self.now = np.rint(seconds.ravel() / STEP).astype(int), 0
        self.ring = np.repeat(first[None], self.steps.max() + 1, axis=0)

    def __call__(self, value):
        self.now += 1
        self.ring[self.now % len(self.ring)] = value
        return self.ring[(self.now - self.steps) % len(self.ring), np.arange(len(value))]


class Butterworth:
    """A second-order low-pass filter, with a corner for each flight."""

    def __init__(self, corners):
        through = ([1, 0, 0], [1, 0, 0])
        pairs = [butter(2, corner, fs=1 / STEP) if corner else through for corner in corners.ravel()]
        self.b, self.a = np.array(pairs).transpose(1, 2, 0)[..., None]
        self.first = self.second = 0

    def __call__(self, value):
        result = self.b[0] * value + self.first
        self.first = self.b[1] * value - self.a[1] * result + self.second
        self.second = self.b[2] * value - self.a[2] * result
        return result


class Mixer:
    """From thrust and angular acceleration to motor commands. Yaw gives way first when rotors saturate."""

    def __init__(self, vehicle):
        self.inertia = np.array(vehicle.inertia)
        self.shares = np.linalg.pinv(vehicle.effect) / vehicle.thrust

    def __call__(self, thrust, acceleration):
        torque = acceleration * self.inertia
        base = (thrust + torque[:, :2] @ self.shares[1:3]).clip(0, 1)
        yaw = torque[:, 2:] * self.shares[3]
        room = np.where(yaw > 0, 1 - base, base) / (np.abs(yaw) + 1e-9)
        return np.sqrt((base + yaw * room.min(1, keepdims=True).clip(0, 1)).clip(0, 1))


class RateLoop:
    """The flight controller's own 500 Hz PID, which follows a share of full thrust and three body rates."""

    P, INTEGRAL, D = np.array([20, 20, 8]), np.array([40, 40, 10]), np.array([0.5, 0.5, 0])

    def __init__(self, vehicle):
        self.mixer, self.integral, self.smooth = Mixer(vehicle), 0, 0

    def __call__(self, command, gyro):
        thrust, error = command[:, :1].clip(0, 1), command[:, 1:] - gyro
        slope = (gyro - self.smooth) / 0.008  # filtered at 20 Hz
        self.smooth = self.smooth + STEP * slope
        # The integral is cleared at idle, so that it does not wind up on the ground.
        self.integral = (self.integral + STEP * self.INTEGRAL * error).clip(-30, 30) * (thrust > 0.05)
        return self.mixer(thrust, self.P * error + self.integral - self.D * slope)


class SoftPid:
    """A geometric controller with integrals and one set of soft gains. It knows the nominal vehicle."""

    def __init__(self, vehicle, period):
        self.hover, self.mixer, self.period = vehicle.hover, Mixer(vehicle), period
        self.push = self.twist = self.previous = 0

    def act(self, position, quaternion, velocity, body_rate, target, target_velocity, target_heading):
        error = (target - position).clip(-1, 1)
        self.push = (self.push + self.period * 3 * error).clip(-5, 5)
        # Soft gains cannot follow a curve without its acceleration. The clip tames a step.
        ahead = ((target_velocity - self.previous) / self.period).clip(-5, 5)
        self.previous = target_velocity
        wanted = ahead + 5 * error + 3.2 * (target_velocity - velocity) + self.push
        wanted[:, 2] = np.maximum(wanted[:, 2] + GRAVITY, 2)
        sideways = np.linalg.norm(wanted[:, :2], axis=1, keepdims=True)
        wanted[:, :2] *= np.minimum(1, 0.7 * wanted[:, 2:] / (sideways + 1e-9))  # 35° of tilt
        up = body_z(quaternion)
        swing = cross(up, wanted / np.linalg.norm(wanted, axis=1, keepdims=True))
        turn = rotate(quaternion * [1, -1, -1, -1], swing)
        turn[:, 2] = np.sin(target_heading - heading_of(quaternion))
        self.twist = (self.twist + self.period * turn * [10, 10, 8]).clip(-20, 20)
        thrust = (wanted * up).sum(1, keepdims=True) / GRAVITY * self.hover
        return self.mixer(thrust, turn * [60, 60, 16] - body_rate * [12, 12, 7] + self.twist)


class Air:
    """Flights of one vehicle. Those that start at z = 0 have their rotors stopped; the rest hover."""

    def __init__(self, vehicle, flaws, position, heading, offboard=False, seed=0):
        self.vehicle, self.random, self.time = vehicle, np.random.default_rng(seed), 0.0
        self.flaws = flaws = SimpleNamespace(
            **{key.name: np.array([[getattr(each, key.name)] for each in flaws]) for key in fields(Flaws)}
        )
        count, self.effect, self.inertia = len(position), vehicle.effect, np.array(vehicle.inertia)
        self.position, self.quaternion = position.copy(), level(heading)
        self.velocity, self.body_rate, self.slow_velocity, self.gyro = np.zeros((4, count, 3))
        self.lift = (position[:, 2] > 0) * 1.0  # thrust over weight
        self.impact = np.zeros(count)  # the fastest arrival on the ground
        share = self.lift[:, None] * vehicle.hover / (1 - flaws.thrust_loss)
        self.speed = np.sqrt(share) * np.ones(vehicle.rotors)
        self.yaw_arm = self.effect[:, 3] * (1 + flaws.yaw_imbalance * (vehicle.layout[2] > 0))
        doomed = np.arange(count)[:, None] % vehicle.rotors == np.arange(vehicle.rotors)
        self.death = np.where(doomed, flaws.motor_dies, np.inf)
        self.phase = self.random.uniform(0, 2 * np.pi, (count, 3, vehicle.rotors))
        side = self.random.uniform(0, 2 * np.pi, (count, 1))
        self.bias = flaws.tilt_bias * np.hstack([np.cos(side), np.sin(side), 0 * side])
        self.blend = np.where(flaws.velocity_filter, -np.expm1(-2 * np.pi * flaws.velocity_filter * STEP), 1)
        self.rate_loop = RateLoop(vehicle) if offboard else None
        held = np.hstack([share, self.body_rate]) if offboard else self.speed
        self.estimate = np.hstack([self.position, self.velocity])
        self.late_command = Delay(flaws.command_delay, held)
        self.late_estimate = Delay(flaws.estimate_delay, self.estimate)
        self.gyro_filter = Butterworth(flaws.gyro_filter)

    def sensed(self):
        """What a controller is told."""
        noise = self.flaws.noise * self.random.standard_normal(self.estimate.shape)
        return {
            "position": self.estimate[:, :3] + 0.002 * noise[:, :3],
            "quaternion": turned(self.quaternion, self.bias),
            "velocity": self.estimate[:, 3:] + 0.02 * noise[:, 3:],
            "body_rate": self.gyro,
        }

    def step(self, command):
        command = self.late_command(command)
        if self.rate_loop:
            command = self.rate_loop(command, self.gyro)
        command = command.clip(0, 1) * (self.time < self.death)
        self.speed = command + (self.speed - command) * np.exp(-STEP / self.vehicle.lag)
        self.move()
        self.land()
        self.measure()
        self.time += STEP

    def move(self):
        vehicle, rate, up = self.vehicle, self.body_rate, body_z(self.quaternion)
        forces = vehicle.thrust * self.speed**2 * (1 - self.flaws.thrust_loss - self.flaws.sag * self.time)
        self.lift = forces.sum(1) / (vehicle.mass * GRAVITY)
        # Rotor drag acts in the rotors' plane, and grows with their speed.
        edgewise = self.velocity - up * (self.velocity * up).sum(1, keepdims=True)
        drag = vehicle.drag * self.speed.mean(1, keepdims=True) / vehicle.hover**0.5 * edgewise
        change = STEP * (GRAVITY * (self.lift[:, None] * up - [0, 0, 1]) - drag)
        self.position = self.position + STEP * (self.velocity + change / 2)
        self.velocity = self.velocity + change
        torque = np.hstack([forces @ self.effect[:, 1:3], (forces * self.yaw_arm).sum(1, keepdims=True)])
        torque -= cross(rate, rate * self.inertia)
        self.body_rate = (rate + STEP * torque / self.inertia).clip(-70, 70)  # keeps a tumble finite
        self.quaternion = turned(self.quaternion, STEP * (rate + self.body_rate) / 2)

    def land(self):
        """The ground stops a vehicle dead and stands it level."""
        down = self.position[:, 2] <= 0
        if down.any():
            self.impact = np.maximum(self.impact, down * np.linalg.norm(self.velocity, axis=1))
            self.position[down, 2] = self.velocity[down] = self.body_rate[down] = 0
            self.quaternion[down] = level(heading_of(self.quaternion[down]))

    def measure(self):
        self.slow_velocity += self.blend * (self.velocity - self.slow_velocity)
        self.estimate = self.late_estimate(np.hstack([self.position, self.slow_velocity]))
        self.phase += STEP * self.vehicle.top_speed * self.speed[:, None]
        # A rotor shakes the frame in proportion to its speed, so a stopped one does not.
        shake = (np.sin(self.phase) * self.speed[:, None]).sum(2)
        shake *= self.flaws.vibration / (self.vehicle.rotors * self.vehicle.hover) ** 0.5
        noise = 0.02 * self.flaws.noise * self.random.standard_normal(shake.shape)
        self.gyro = self.gyro_filter(self.body_rate + shake + noise)
