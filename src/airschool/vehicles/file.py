"""The multirotor file: its form, its checks, and the vehicle it describes."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field

from airschool.core.vector import Vector
from airschool.vehicles.body import GRAVITY
from airschool.vehicles.form import NotNegative, Number, Positive, Table, VehicleFile
from airschool.vehicles.handling import Handling
from airschool.vehicles.multirotor import Multirotor

MAX_ROTORS = 32

Share = Annotated[float, Field(ge=0, le=0.9)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Time = Annotated[float, Field(gt=0, le=1000)]
Lag = Annotated[float, Field(ge=0, le=5)]
Coefficients = tuple[NotNegative, NotNegative, NotNegative]


class Motor(Table):
    thrust: tuple[Number, Number, Number] = Field(description="N, as a + b·u + c·u², for a command u")
    torque_per_thrust: NotNegative = Field(description="m")
    lag: tuple[Lag, Lag] = Field(description="s, rising and falling")
    top_speed: Positive | None = Field(default=None, description="rad/s at full thrust")
    inflow: tuple[NotNegative, NotNegative] = Field(default=(0.0, 0.0), description="N s/m and N s²/m²")
    spin_up: NotNegative = Field(default=0.0, description="N m s: a rotor's angular momentum at full speed")
    flapping: NotNegative = Field(default=0.0, description="N m s/m: the moment for level airspeed")

    @pydantic.model_validator(mode="after")
    def _thrust_rises(self) -> Self:
        _, linear, square = self.thrust
        # Fitted curves often dip a little near rest, which is harmless.
        if linear + square <= 0 or linear + 2 * square <= 0:
            raise ValueError("thrust must be rising at full speed, and greater there than at rest")
        return self


class Drag(Table):
    linear: Coefficients = Field(default=(0.0, 0.0, 0.0), description="N s/m along x, y and z")
    quadratic: Coefficients = Field(default=(0.0, 0.0, 0.0), description="N s²/m² along x, y and z")
    angular: Coefficients = Field(default=(0.0, 0.0, 0.0), description="N m s²/rad² about x, y and z")
    height: Number = Field(default=0.0, description="m above the centre of mass, where drag acts")
    rotor_share: tuple[Fraction, Fraction, Fraction] = Field(
        default=(0.0, 0.0, 0.0), description="of the linear drag, that goes with the rotors' speed"
    )


class Uncertainty(Table):
    """Twice the standard error of a fit, in the terms of `task.randomise`."""

    inertia: Share = 0.0
    centre_of_mass: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    lag: Share = 0.0
    thrust: Share = 0.0
    drag: Share = 0.0


class Measured(Table):
    """The imperfections that a flight showed. Training takes its world from them."""

    delay: Annotated[float, Field(ge=0, le=0.2)] = Field(default=0.0, description="s, of the commands")
    estimate_delay: Fraction = Field(default=0.0, description="s, of the position and the velocity")
    sag: Share = Field(default=0.0, description="share of the thrust that the battery took")
    vibration: Annotated[float, Field(ge=0, le=10)] = Field(default=0.0, description="rad/s, in the gyro")
    position_noise: Annotated[float, Field(ge=0, le=10)] = Field(default=0.0, description="m")
    velocity_noise: Annotated[float, Field(ge=0, le=10)] = Field(default=0.0, description="m/s")
    attitude_noise: Annotated[float, Field(ge=0, le=0.5)] = Field(default=0.0, description="rad")
    force: Coefficients = Field(default=(0.0, 0.0, 0.0), description="N that the model does not explain")
    force_time: Time = Field(default=0.5, description="s for which that force lasts")
    torque: Coefficients = Field(default=(0.0, 0.0, 0.0), description="N m that the model does not explain")
    torque_time: Time = Field(default=0.2, description="s for which that torque lasts")


class Rotor(Table):
    position: tuple[Number, Number, Number] = Field(description="m forward, left and up")
    spin: Annotated[Literal["cw", "ccw"], BeforeValidator(lambda text: str(text).strip().lower())]
    strength: Annotated[float, Field(ge=0.1, le=10)] = 1.0


class MultirotorFile(VehicleFile):
    kind: ClassVar[str] = "a multirotor"

    mass: Positive = Field(description="kg")
    inertia: tuple[Positive, Positive, Positive] = Field(description="kg m² about x, y and z")
    centre_of_mass: tuple[Number, Number, Number] = Field(default=(0.0, 0.0, 0.0), description="m")
    gravity: Annotated[float, Field(gt=0, le=100)] = Field(default=GRAVITY, description="m/s²")
    motor: Motor
    drag: Drag = Drag()
    uncertainty: Uncertainty = Uncertainty()
    measured: Measured = Measured()
    rotor: list[Rotor] = Field(min_length=1, max_length=MAX_ROTORS)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _without_steadied(cls, table: Any) -> Any:
        """Release 0.2.0 wrote a `[steadied]` table that no flight ever used."""
        if isinstance(table, Mapping):
            return {key: value for key, value in table.items() if key != "steadied"}
        return table

    def summary(self) -> dict[str, tuple[Any, str]]:
        vehicle = self.build()
        handling = Handling.of(vehicle)
        return {
            "name": (self.name, ""),
            "mass": (self.mass, "kg"),
            "inertia": (self.inertia, "kg m²"),
            "rotors": (vehicle.rotors, ""),
            "arm": (vehicle.arm, "m"),
            "motor_lag": (self.motor.lag, "s, rising and falling"),
            "thrust_to_weight": (handling.thrust_to_weight, ""),
            "hover_command": (handling.hover_speeds.parts, ""),
            "agility": (handling.agility.parts, "rad/s² in roll, pitch and yaw, from hover"),
        }

    def build(self) -> Multirotor:
        reaction = {"ccw": -self.motor.torque_per_thrust, "cw": self.motor.torque_per_thrust}
        return Multirotor(
            mass=self.mass,
            inertia=Vector(*self.inertia),
            rotor_x=Vector(*(rotor.position[0] for rotor in self.rotor)) - self.centre_of_mass[0],
            rotor_y=Vector(*(rotor.position[1] for rotor in self.rotor)) - self.centre_of_mass[1],
            thrust_curve=Vector(*self.motor.thrust),
            thrust_scale=Vector(*(rotor.strength for rotor in self.rotor)),
            yaw_per_thrust=Vector(*(reaction[rotor.spin] for rotor in self.rotor)),
            gravity=self.gravity,
            lag_rising=self.motor.lag[0],
            lag_falling=self.motor.lag[1],
            linear_drag=Vector(*self.drag.linear),
            quadratic_drag=Vector(*self.drag.quadratic),
            angular_drag=Vector(*self.drag.angular) if any(self.drag.angular) else None,
            drag_height=self.drag.height or None,
            inflow=Vector(*self.motor.inflow) if any(self.motor.inflow) else None,
            rotor_share=Vector(*self.drag.rotor_share) if any(self.drag.rotor_share) else None,
            flapping=self.motor.flapping or None,
            spin_up=self.motor.spin_up or None,
        )
