import itertools

import mujoco
import numpy as np
import pytest

from airschool import InputError
from airschool.importers import isolated, mjcf, mjcf_model

BOX = '<geom type="box" size=".1 .1 .02" mass="1"/>'
MOTOR = '<general site="s" gear="0 0 1 0 0 0.01" ctrlrange="0 5"/>'
CUBE = "".join(f"v {x} {y} {z}\n" for x, y, z in itertools.product([-1, 1], repeat=3))
CUBE += "f 1 2 4 3\nf 5 7 8 6\nf 1 5 6 2\nf 3 4 8 7\nf 1 3 7 5\nf 2 6 8 4\n"


def model(top="", body=BOX, motor=MOTOR, world=""):
    return f"""<mujoco>{top}<worldbody>{world}<body pos="0 0 1" euler="0 0 30"><freejoint/>{body}
    <site name="s" pos="0.1 0.2 0"/></body></worldbody><actuator>{motor}</actuator></mujoco>"""


def written(folder, text, files=None):
    for name, content in {"a/m/model.xml": text, **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder / "a/m/model.xml"


def drafted(folder, text, files=None):
    """In this process, which is quicker."""
    return mjcf.drafted(mjcf_model.answer(written(folder, text, files)))


@pytest.mark.parametrize(
    "settings",
    [
        'gear="0 0 2 0 0 0.02" ctrlrange="0 10" forcerange="0 4"',
        'gear="0 0 1 0 0 -0.01" forcerange="0 4"',
        'gear="0 0 1 0 0 0.01" ctrlrange="0 1" gainprm="6" biastype="affine" biasprm="0.5"',
        'gear="0 0 -1 0 0 0.01" ctrlrange="-5 0"',
        'gear="0 0 1 0.1 -0.3 0.01" ctrlrange="0 5"',
        'gear="0 0 1 0 0 0.01" ctrlrange="0 9" dyntype="filterexact" dynprm="0.03" actrange="0 3"',
    ],
)
def test_a_rotor_pushes_and_twists_as_in_mujoco(settings, tmp_path):
    text = model('<option gravity="0 0 0"/>', motor=f'<general site="s" {settings}/>')
    (rotor,) = drafted(tmp_path, text).rotors
    theirs = mujoco.MjModel.from_xml_string(text.replace('mass="1"', 'mass="1e9"'))  # It stays put.
    data = mujoco.MjData(theirs)
    data.ctrl[:] = -100 if "-5 0" in settings else 100
    mujoco.mj_step(theirs, data, 200)
    force = rotor.frame[:3, 2] * sum(rotor.thrust)
    twist = force * rotor.torque_per_thrust * (-1 if rotor.anticlockwise else 1)
    wrench = [*force, *(np.cross(rotor.frame[:3, 3], force) + twist)]
    np.testing.assert_allclose(wrench, data.qfrc_actuator, atol=1e-5)
    assert rotor.lag == ((0.03, 0.03) if "filter" in settings else None)


def test_air_gives_drag(tmp_path):
    drag = drafted(tmp_path, model('<option density="1.2" viscosity="0.01"/>')).drag
    np.testing.assert_allclose(drag["quadratic"], 0.6 * np.array([0.008, 0.008, 0.04]))
    np.testing.assert_allclose(drag["linear"], 3 * np.pi * 0.01 * 0.44 / 3)


@pytest.mark.parametrize(
    ("top", "body"),
    [
        ("", BOX + '<geom type="mesh" mesh="shell" mass="0" material="m"/>'),
        ("", '<inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/><geom type="mesh" mesh="shell"/>'),
        ('<compiler inertiagrouprange="0 1"/>', BOX + '<geom type="mesh" mesh="shell" group="2"/>'),
        ('<size memory="100G"/><extension><plugin plugin="absent"/></extension>', BOX),
        ('<compiler alignfree="true"/><option collision="all"/>', BOX.replace("/>", ' euler="0 0 40"/>')),
    ],
)
def test_files_that_carry_no_mass_may_be_missing(top, body, tmp_path):
    assets = """<asset><mesh file="shell.stl" scale="1e-3 1e-3 1e-3"/><mesh file="tree.obj"/>
    <texture name="t" type="2d" file="t.png"/><material name="m" texture="t"/><skin file="s.skn"/>
    <hfield file="hill.png" size="1 1 1 1"/></asset>"""
    world = '<geom type="hfield" hfield="hill"/><body><freejoint/><geom type="mesh" mesh="tree"/></body>'
    draft = drafted(tmp_path, model(top + assets, body, world=world))
    assert draft.body("it")[0] == 1
    np.testing.assert_allclose(draft.rotors[0].frame[:3, 3], [0.1, 0.2, 0])


def test_mass_comes_from_a_mesh_an_include_and_an_attached_model(tmp_path):
    top = '<compiler meshdir="meshes"/><include file="parts/assets.xml"/>'
    files = {
        "a/m/meshes/cube.obj": CUBE,
        "a/m/parts/assets.xml": """<mujocoinclude><asset><mesh file="cube.obj" scale=".05 .05 .05"/>
            <model name="load" file="load.xml"/></asset></mujocoinclude>""",
        "a/m/load.xml": f"""<mujoco><asset><mesh file="lid.stl"/></asset><worldbody><body name="b">{BOX}
            <geom type="mesh" mesh="lid" density="0"/></body></worldbody></mujoco>""",
    }
    body = '<geom type="mesh" mesh="cube" density="500"/><attach model="load" body="b" prefix="p"/>'
    assert drafted(tmp_path, model(top, body), files).body("it")[0] == pytest.approx(1.5)


def meshed(file):
    return model(f'<asset><mesh name="c" file="{file}"/></asset>', '<geom type="mesh" mesh="c" mass="1"/>')


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (meshed("absent.stl"), "mass from the mesh 'absent.stl'"),
        (meshed("../../cube.obj"), "outside"),
        (model(body='<geom size="1" mass="NaN"/>'), "not a number"),
        (meshed("model.xml"), "STL, OBJ or MSH"),
        (model('<asset><model name="x" file="../../cube.obj"/></asset>'), "outside"),
        (model('<asset><model name="x" file="robot.urdf"/></asset>'), "must be MJCF"),
        (model(body=BOX + '<plugin plugin="mujoco.elasticity.cable"/>'), "plugin"),
        (model(body=BOX + '<flexcomp name="f" file="../../cube.obj"/>'), "flexcomp"),
        (model(motor='<plugin plugin="mujoco.pid" site="s"/>'), "mujoco.pid"),
        (model(motor='<motor site="s" gear="0 0 1"/>'), "no greatest thrust"),
        (model(motor='<velocity site="s" gear="0 0 1" ctrlrange="0 1"/>'), "biastype"),
        (model(motor=MOTOR.replace("/>", ' dyntype="integrator"/>')), "dyntype"),
        (model(body='<replicate count="999">' * 3 + BOX + "</replicate>" * 3), "50,000 elements"),
        (model(body='<geom size="1" mas="1"/>'), "MuJoCo refuses .*'mas'"),
    ],
)
def test_what_is_unsafe_or_not_understood_is_refused(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        drafted(tmp_path, text, {"cube.obj": CUBE, "a/m/robot.urdf": "<robot/>"})


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (model(body=f'<body gravcomp="1">{BOX}</body>' + BOX), "gravcomp"),
        (model(body=BOX + '<geom size="1e-5" mass="1"/>'), "mass of any geom"),
        (model('<option wind="1 0 0"/>'), "wind"),
        (model('<option><flag gravity="disable"/></option>'), "The file has none"),
        (model('<option actuatorgroupdisable="0"/>'), "which are off"),
        (model(body=f'{BOX}<body><joint name="tilt"/>{BOX}</body>'), "'tilt'"),
        (model(motor=MOTOR + '<motor name="yaw" site="s" gear="0 0 0 0 0 1"/>'), "'yaw' give moments"),
        (model(motor=MOTOR.replace("/>", ' delay="0.02" nsample="20"/>')), "delay of 0.02 s"),
        (model().replace("<freejoint/>", '<joint type="free" damping="0.1"/>'), "damping of rotation"),
    ],
)
def test_what_is_left_out_is_named(text, note, tmp_path):
    assert any(note in each for each in drafted(tmp_path, text).notes)


def test_a_model_that_needs_too_much_memory_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(isolated, "MAX_MEMORY", 10_000_000)
    with pytest.raises(InputError, match="within the limits"):
        mjcf.read(written(tmp_path, model()))
