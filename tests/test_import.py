import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from airschool import InputError
from airschool.cli import vehicles as commands
from airschool.core import tables
from airschool.importers.doubts import doubts
from airschool.importers.draft import sketched
from airschool.importers.vehicles import imported
from airschool.vehicles.file import MultirotorFile

MODELS = Path(__file__).parent / "data" / "models"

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
    return f"""<mujoco><default><motor ctrlrange="0 5"/><default class="rotor"><geom size="3e-5" mass="0.05"/>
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
    again = MultirotorFile.parse(tables.nest(tables.read_toml(tmp_path / "out.toml")), "it")
    assert (again.mass, *again.inertia) == pytest.approx((file.mass, *file.inertia), rel=5e-5)
    assert again.rotor == file.rotor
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
        ({"m/a/model.sdf": sdf(include("../.keys/x.sdf")), "m/.keys/x.sdf": sdf("")}, "outside"),
        ({"m/a/model.sdf": sdf(include("model://absent"))}, "'model://absent', which is not there"),
        ({"m/a/model.sdf": "<a>" * 300}, "200 deep"),
        ({"m/a/model.sdf": "<!--" * 1_000_000}, "well-formed"),
        ({"m/a/x.urdf": FILES["mine/gazebo.urdf"].replace("xyz=", "xzy=")}, "'xzy'"),
        (
            {"m/a/x.urdf": FILES["mine/gazebo.urdf"].replace('parent link="base"', 'parent link="bass"')},
            "bass",
        ),
        ({"m/a/x.urdf": FILES["mine/gazebo.urdf"].replace("<gazebo>", "<gazebo><include/>")}, "<include>"),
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


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sdf/raised/loaded/model.sdf", {"mass": 1.44, "inertia": 0.011004}),
        ("sdf/sdf_placement_frame.sdf", {"mass": 1.3, "centre": 0}),
        ("sdf/sdf_default_drag_lag.sdf", {"drag": 0.22582, "rising": 0.0125, "falling": 0.025}),
        ("sdf/sdf_quat.sdf", {"mass": 1.04, "inertia": 0.010404}),
        ("sdf/sdf_plugins_in_include.sdf", {"mass": 1.04, "inertia": 0.010404}),
        ("sdf/config/quad/model.sdf", {"mass": 1.1, "inertia": 0.010914}),
        ("sdf/prefix", {"mass": 1.04, "inertia": 0.010904}),
        ("sdf/dashes", {"mass": 1.04, "inertia": 0.010904}),
        ("sdf/drag", {"drag": 0.7226, "doubts": 1}),
        ("mjcf/mj_forcerange.xml", {"thrust": 4}),
        ("mjcf/mj_replicate.xml", {"mass": 1}),
        ("mjcf/mj_settotalmass.xml", {"mass": 0.5}),
        ("mjcf/mj_default_orientation.xml", {"inertia": 0.0076333}),
        ("mjcf/mj_partial_size.xml", {"mass": 0.6283}),
        ("mjcf/mj_free_in_frame.xml", {"mass": 1, "gravity": 9.80665}),
        ("mjcf/mj_gravity.xml", {"gravity": 3.71}),
        ("urdf/racer_spin.urdf", {"front_left_is_clockwise": 1}),
    ],
)
def test_models_give_what_their_own_tools_give(name, expected):
    file, notes = imported(MODELS / name)
    found = {
        "mass": file.mass,
        "inertia": file.inertia[0],
        "centre": file.centre_of_mass[0],
        "drag": file.drag.linear[0],
        "rising": file.motor.lag[0],
        "falling": file.motor.lag[1],
        "thrust": sum(file.motor.thrust),
        "gravity": file.gravity,
        "front_left_is_clockwise": int(file.rotor[3].spin == "cw"),
        "doubts": sum("impossible" in note for note in notes),
    }
    expected = {"doubts": 0} | expected
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("unexpanded.xacro", "unknown macro name: xacro:body"), ("params.yaml", "not URDF, xacro, .*SDF.*MJCF")],
)
def test_what_is_not_a_whole_model_is_named(name, cause):
    with pytest.raises(InputError, match=cause):
        imported(MODELS / "urdf" / name)


@pytest.mark.parametrize(
    ("name", "mass", "inertia", "front_right"),
    [
        ("urdf/body_only.urdf", 0.8, 0.003, (0.09, -0.07, 0)),
        ("mjcf/no_free_joint.xml", 0.04, 2e-5, (0.035, -0.035, 0)),
        ("sdf/payload", 0.26, 1e-4, (0.023113, -0.023113, 0)),
    ],
)
def test_a_body_with_no_rotors_gives_a_draft_to_finish(name, mass, inertia, front_right, tmp_path):
    out = tmp_path / "draft.toml"
    commands.import_file(MODELS / name, out)
    text = out.read_text(encoding="utf-8")
    assert (tomllib.loads(text)["mass"], tomllib.loads(text)["inertia"][0]) == (mass, inertia)
    with pytest.raises(InputError, match="no rotors yet"):
        commands.show(str(out))
    finished = MultirotorFile.parse(tomllib.loads(re.sub(r"(?m)^# (?=\[|\w+ =)", "", text)), "it")
    assert finished.summary()["thrust_to_weight"][0] == pytest.approx(2, rel=1e-3)
    assert finished.rotor[0].position == front_right


@pytest.mark.parametrize("rotors", [4, 6, 8])
def test_a_new_file_is_balanced_and_tidy(rotors, tmp_path):
    out = tmp_path / "mine.toml"
    commands.new(2.0, 0.55, 8.0, out, rotors)
    text = out.read_text(encoding="utf-8")
    file = MultirotorFile.parse(tomllib.loads(text), "it")
    assert file.summary()["hover_command"][0] == pytest.approx([(2 * 9.80665 / 8 / rotors) ** 0.5] * rotors)
    assert [rotor.spin for rotor in file.rotor] == ["ccw", "cw"] * (rotors // 2)
    assert text.count("\n[[rotor]]\n") == rotors
    assert re.search(r"(?m)^inertia = \[0.03025, 0.03025, 0.05445\] +# kg m²", text)
    assert not re.search(r"strength|e-1\d|-0\.0\b|[1-9]\d{6}|Looks", text)


def test_other_numbers_of_rotors_are_refused():
    with pytest.raises(InputError, match="4, 6 or 8"):
        sketched("mine", 0.5, 0.25, 3.0, rotors=5)


def test_text_in_a_written_file_stays_text():
    name = 'a"\nmass = 9 # \\ \x7f ü'
    file = sketched(name, 0.5, 0.25, 3.0).finished("it")
    text = file.toml(["x\rgravity = 1\u2028" + "long " * 60])
    assert tomllib.loads(text)["name"] == name
    assert set(tomllib.loads(text)) == {"name", "mass", "inertia", "motor", "drag", "rotor"}
    assert max(map(len, text.splitlines())) <= 110


@pytest.mark.parametrize(
    ("changes", "doubt"),
    [
        ({"drag": {"linear": [0, 0, 3]}}, "drag of 3 N s/m"),
        ({"drag": {"quadratic": [2, 2, 2]}}, "drag of 2 N s²/m²"),
        ({"drag": {"angular": [1, 1, 1]}}, "angular drag"),
        ({"motor": {"thrust": [0, 0, 300]}}, "245 times the weight"),
        ({"motor": {"thrust": [0, 0, 1.3]}}, "too weak"),
        ({"motor": {"thrust": [0, 0, 300]}, "mass": 50}, "no propellers that fit"),
        ({"motor": {"lag": [2, 2]}}, "lag of 2 s"),
    ],
)
def test_show_names_what_is_implausible(changes, doubt, tmp_path, capsys):
    table = sketched("mine", 0.5, 0.25, 3.0).finished("it").model_dump()
    table |= changes | {"motor": table["motor"] | changes.get("motor", {})}
    (tmp_path / "v.toml").write_text(MultirotorFile.parse(table, "it").toml(), encoding="utf-8")
    commands.show(str(tmp_path / "v.toml"), as_json=True)
    (note,) = json.loads(capsys.readouterr().out)["notes"]
    assert doubt in note


@pytest.mark.parametrize("name", ["crazyflie", "crazyflie-brushless", "racer-5in", "x500"])
def test_real_vehicles_raise_no_doubt(name):
    assert doubts(MultirotorFile.parse(commands.table_of(name), name)) == []


def test_reading_a_body_loads_neither_jax_nor_mujoco():
    code = (
        "import pathlib, sys; from airschool.importers.vehicles import read;"
        "read(pathlib.Path(sys.argv[1])); sys.exit(bool({'jax', 'mujoco', 'xacro'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code, MODELS / "sdf" / "frame"], check=True)
