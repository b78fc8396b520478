import json

import numpy as np
import pytest

from airschool import InputError
from airschool.core import tables
from airschool.importers.draft import sketched
from airschool.importers.vehicles import imported
from airschool.vehicles.file import MultirotorFile

# Listed as PX4 does, which is not our order.
ROTORS = [(0.1, -0.1, "ccw"), (-0.1, 0.1, "ccw"), (0.1, 0.1, "cw"), (-0.1, -0.1, "cw")]
MOTOR = """<plugin name="m"><linkName>r{0}</linkName><motorNumber>{0}</motorNumber>
<turningDirection>{1}</turningDirection><timeConstantUp>0.02</timeConstantUp>
<timeConstantDown>0.03</timeConstantDown><maxRotVelocity>1000</maxRotVelocity>
<motorConstant>5e-6</motorConstant><momentConstant>0.015</momentConstant></plugin>"""
MOTORS = "".join(MOTOR.format(number, spin) for number, (*_, spin) in enumerate(ROTORS))


def sdf_link(name, pose, mass, moments=(0, 0, 0)):
    inertia = "<ixx>{}</ixx><iyy>{}</iyy><izz>{}</izz>".format(*moments)
    inertial = f"<inertial><mass>{mass}</mass><inertia>{inertia}</inertia></inertial>"
    return f'<link name="{name}">{pose}{inertial}</link>'


def sdf(body):
    return f'<sdf version="1.9"><model name="mine">{body}</model></sdf>'


def include(uri):
    return f'<include merge="true"><uri>{uri}</uri></include>'


def mjcf(spins=None):
    sites = "".join(
        f'<geom class="rotor" pos="{x} {y} 0"/><site name="s{n}" pos="{x} {y} 0"/>'
        for n, (x, y, _) in enumerate(ROTORS)
    )
    twists = spins or [{"ccw": -0.015, "cw": 0.015}[spin] for *_, spin in ROTORS]
    motors = "".join(f'<motor site="s{n}" gear="0 0 1 0 0 {twist}"/>' for n, twist in enumerate(twists))
    return f"""<mujoco><default><motor ctrlrange="0 5"/><default class="rotor"><geom size="1e-5" mass="0.05"/>
    </default></default><worldbody><body pos="0 0 1"><freejoint/>
    <geom type="box" size="0.1 0.05 0.025" density="800" euler="0 0 90"/>{sites}</body></worldbody>
    <actuator>{motors}</actuator></mujoco>"""


# One vehicle in every format: a box of 0.8 kg, turned by 90°, and 50 g at each rotor.
BOX = 0.8 / 3 * np.array([0.05**2 + 0.025**2, 0.1**2 + 0.025**2, 0.1**2 + 0.05**2])
INERTIA = BOX[[1, 0, 2]] + np.array([0.002, 0.002, 0.004])
URDF_LINK = '<link name="{}"><inertial><origin rpy="0 0 {}"/><mass value="{}"/><inertia ixx="{}" iyy="{}" izz="{}"/></inertial></link>'  # noqa: E501
URDF_JOINT = '<joint name="j"><parent link="base"/><child link="{}"/><origin xyz="{} {} 0"/></joint>'
URDF_BASE = URDF_LINK.format("base", np.pi / 2, 0.8, *BOX)
FILES = {
    "frame/model.sdf": sdf(
        sdf_link("base", '<pose degrees="true">0 0 0 0 0 90</pose>', 0.8, BOX)
        + "".join(
            sdf_link(f"r{n}", f'<pose relative_to="base">{y} {-x} 0 0 0 0</pose>', 0.05)
            for n, (x, y, _) in enumerate(ROTORS)
        )
    ),
    "mine/model.sdf": sdf(include("model://frame") + MOTORS),
    "mine/mine.xml": mjcf(),
    "mine/gazebo.urdf": "<robot>{}{}<gazebo>{}</gazebo></robot>".format(
        URDF_BASE,
        "".join(
            URDF_LINK.format(f"r{n}", 0, 0.05, 0, 0, 0) + URDF_JOINT.format(f"r{n}", x, y)
            for n, (x, y, _) in enumerate(ROTORS)
        ),
        MOTORS,
    ),
    "mine/pybullet.urdf": '<robot><properties kf="4e-8" km="6e-10" thrust2weight="{}"/>{}{}</robot>'.format(
        20 / 9.8,
        URDF_BASE,
        "".join(
            URDF_LINK.format(f"prop{n}_link", 0, 0.05, 0, 0, 0)
            + URDF_JOINT.format(f"prop{n}_link", *ROTORS[place][:2])
            for n, place in enumerate([0, 3, 1, 2])
        ),
    ),
    "mine/mine.json": json.dumps(
        {
            "dynamics": {
                "mass": 1,
                "J": np.diag(INERTIA * [10, 1, 1]).tolist(),
                "J_inv": np.diag(1 / INERTIA).tolist(),
                "rotor_positions": [[x, y, 0] for x, y, _ in ROTORS],
                "rotor_thrust_directions": [[0, 0, 1]] * 4,
                "rotor_torque_directions": [[0, 0, -1 if spin == "ccw" else 1] for *_, spin in ROTORS],
                "rotor_thrust_coefficients": [[0, 0, 5e-6]] * 4,
                "action_limit": {"min": 0, "max": 1000},
                "rotor_torque_constants": [0.015] * 4,
                "rotor_time_constants_rising": [0.02] * 4,
                "rotor_time_constants_falling": [0.03] * 4,
            }
        }
    ),
}


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("name", [name for name in FILES if name.startswith("mine")])
def test_every_format_gives_the_same_vehicle(name, tmp_path):
    file, notes = imported(written(tmp_path, FILES) / name)
    (tmp_path / "out.toml").write_text(file.toml([*notes, "a\nmass = 2"]), encoding="utf-8")
    assert MultirotorFile.parse(tables.nest(tables.read_toml(tmp_path / "out.toml")), "it") == file
    np.testing.assert_allclose(
        [file.mass, *file.inertia, file.motor.torque_per_thrust], [1, *INERTIA, 0.015], rtol=1e-6
    )
    np.testing.assert_allclose(file.summary()["hover_command"][0], (9.80665 / 20) ** 0.5, rtol=1e-6)
    assert [(*rotor.position[:2], rotor.spin) for rotor in file.rotor] == [
        ROTORS[place] for place in (0, 3, 1, 2)
    ]
    assert any("motor lag" in note for note in notes) == (file.motor.lag != (0.02, 0.03))
    assert any("impossible" in note for note in notes) == name.endswith("json")


BOMB = '<!DOCTYPE a [<!ENTITY a "aaaaaaaaaa"><!ENTITY b "&a;&a;&a;&a;&a;&a;&a;&a;">]><sdf>&b;</sdf>'
DOUBLING = {f"m/{n}/model.sdf": sdf(include(f"model://{n + 1}") * 2 * (n < 30)) for n in range(31)}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"m/a/x.xml": mjcf([-0.015, 0.015, 0.015, -0.015])}, "roll and yaw cannot be controlled separately"),
        ({"m/a/model.sdf": sdf(include("model://b")), "m/b/model.sdf": sdf(include("model://a"))}, "cycle"),
        ({"m/a/model.sdf": sdf(include("../../secret/model.sdf")), "secret/model.sdf": sdf("")}, "outside"),
        ({"m/a/x.xml": '<mujoco><include file="../../x.xml"/></mujoco>', "x.xml": mjcf()}, "outside"),
        ({"m/a/model.sdf": sdf(include("https://example.invalid/x500"))}, "nothing is downloaded"),
        (DOUBLING, "limit of 64 files"),
        ({"m/a/model.sdf": BOMB}, "entities"),
        ({"m/a/model.sdf": " " * 5_000_001}, "limit of 5,000,000"),
        ({"m/a/model.sdf": FILES["mine/model.sdf"][:-30]}, "well-formed"),
        ({"m/a/model.sdf": FILES["frame/model.sdf"]}, "no rotors"),
        ({"m/a/x.urdf": FILES["mine/gazebo.urdf"].replace('"0.8"', '"${mass}"')}, "xacro"),
        (
            {"m/a/x.urdf": FILES["mine/gazebo.urdf"].replace('parent link="base"', 'parent link="r0"')},
            "cycle",
        ),
        ({"m/a/x.json": '{"dynamics": {"mass": 1}}'}, "lacks 'J'"),
    ],
)
def test_what_cannot_be_imported_is_refused_with_the_reason(files, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        imported(written(tmp_path, files) / next(iter(files)))


def test_a_file_starts_from_mass_size_and_thrust():
    summary = sketched("mine", 0.5, 0.25, 3.0).finished("it").summary()
    assert (summary["arm"][0], summary["thrust_to_weight"][0]) == pytest.approx((0.125, 12 / 0.5 / 9.80665))
    with pytest.raises(InputError, match="cannot lift"):
        sketched("mine", 500, 0.25, 3.0).finished("it")
