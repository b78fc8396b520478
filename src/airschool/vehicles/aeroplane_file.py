"""The aeroplane file: its form, its checks, and the vehicle it describes."""

from typing import Annotated, Any, ClassVar, Literal, Self, cast

import pydantic
from pydantic import BeforeValidator, Field

from airschool.vehicles.aeroplane import Aeroplane, Jet, Propeller
from airschool.vehicles.atmosphere import Weather
from airschool.vehicles.body import GRAVITY
from airschool.vehicles.form import NotNegative, Positive, Table, VehicleFile


def _radians(angle: float) -> float:
    if not 0 <= angle <= 0.7:
        raise ValueError("it must be from 0 to 0.7; angles are in radians")
    return angle


Angle = Annotated[float, pydantic.AfterValidator(_radians)]
Coefficient = Annotated[float, Field(ge=0, le=3)]


class Wing(Table):
    area: Positive
    span: Positive
    height: Positive
    lift: Coefficient
    lift_slope: Annotated[float, Field(ge=1, le=7)]
    stall_angle: Annotated[Angle, Field(gt=0)]
    drag: Coefficient
    induced_drag: Coefficient

    @pydantic.model_validator(mode="after")
    def _slope_is_possible(self) -> Self:
        if self.lift_slope >= 3 * self.span**2 / self.area:
            raise ValueError("lift_slope is more than a wing of this span and area can have")
        return self


class Flaps(Table):
    lift: Coefficient = 0.0
    drag: Coefficient = 0.0


class Gear(Table):
    drag: Coefficient = 0.0
    friction: Annotated[float, Field(ge=0, le=1)] = 0.02
    pitch: Angle = 0.0
    tail_angle: Angle
    tail_arm: Positive

    @pydantic.model_validator(mode="after")
    def _tail_is_clear(self) -> Self:
        if self.tail_angle <= self.pitch:
            raise ValueError("tail_angle must be more than the pitch at rest")
        return self


class Engine(Table):
    kind: Annotated[Literal["jet", "propeller"], BeforeValidator(lambda text: str(text).strip().lower())]
    thrust: Annotated[float, Field(gt=0, le=1e8)]
    fuel_per_thrust: Annotated[float, Field(ge=0, le=1e-4)] = 0.0
    bypass_ratio: Annotated[float, Field(ge=0, le=20)] | None = None
    top_speed: Positive | None = None

    @pydantic.model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if (self.bypass_ratio is None, self.top_speed is None) != (self.kind != "jet", self.kind == "jet"):
            raise ValueError(
                "a jet needs bypass_ratio, a propeller needs top_speed, and neither takes the other"
            )
        return self


class Elevator(Table):
    pitch_rate: Annotated[float, Field(gt=0, le=1)] = 0.09
    rotation_speed: Annotated[float, Field(ge=0, le=0.99)] = 0.85


class ProcedureTable(Table):
    safe_speed: Annotated[float, Field(ge=1, le=2)] = 1.2
    rotate_at: Annotated[NotNegative, Field(le=2)] = 1.1
    climb_pitch: Angle = 0.35


class AeroplaneFile(VehicleFile):
    kind: ClassVar[str] = "an aeroplane"

    mass: Positive
    wing: Wing
    flaps: Flaps = Flaps()
    gear: Gear
    engine: Engine
    elevator: Elevator = Elevator()
    procedure: ProcedureTable = ProcedureTable()

    def summary(self) -> dict[str, tuple[Any, str]]:
        stall_speed = float(self.build().stall_speed(self.mass, Weather()))
        return {
            "name": (self.name, ""),
            "mass": (self.mass, "kg"),
            "wing_loading": (self.mass / self.wing.area, "kg/m²"),
            "thrust_to_weight": (self.engine.thrust / (self.mass * GRAVITY), "at rest"),
            "stall_speed": (stall_speed, "m/s, at sea level"),
            "safe_speed": (stall_speed * self.procedure.safe_speed, "m/s"),
        }

    def build(self) -> Aeroplane:
        wing, gear, engine = self.wing, self.gear, self.engine
        return Aeroplane(
            mass=self.mass,
            area=wing.area,
            span=wing.span,
            wing_height=wing.height,
            zero_lift=wing.lift + self.flaps.lift,
            lift_slope=wing.lift_slope,
            stall_angle=wing.stall_angle,
            zero_drag=wing.drag + self.flaps.drag + gear.drag,
            induced_drag=wing.induced_drag,
            friction=gear.friction,
            ground_pitch=gear.pitch,
            tail_angle=gear.tail_angle,
            tail_arm=gear.tail_arm,
            fuel_per_thrust=engine.fuel_per_thrust,
            engine=Jet(engine.thrust, cast(float, engine.bypass_ratio))
            if engine.kind == "jet"
            else Propeller(engine.thrust, cast(float, engine.top_speed)),
            **self.elevator.model_dump(),
            **self.procedure.model_dump(),
        )
