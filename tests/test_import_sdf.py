import json
from pathlib import Path

import numpy as np
import pytest

from airschool import InputError
from airschool.importers.vehicles import read

# Written by `benchmarks/against_sdformat.py PYTHON --count 40 --keep FILE`, with libsdformat 14.8.
ANSWERS = json.loads((Path(__file__).parent / "data/models/sdformat_answers.json").read_bytes())
INERTIAL = "<inertial><mass>2</mass><inertia><ixx>1</ixx><iyy>1</iyy><izz>1</izz></inertia></inertial>"
LINK = f'<link name="l">{INERTIAL}</link>'


def link(body):
    return f'<link name="l">{body}</link>'


def motor(settings=""):
    name = "gz-sim-multicopter-motor-model-system"
    return f'<plugin filename="{name}"><linkName>l</linkName>{settings}</plugin>'


def drafted(folder, body, encoding="utf-8"):
    text = f'<sdf version="1.11"><model name="m">{body}</model></sdf>'
    (folder / "model.sdf").write_text(text, encoding=encoding)
    return read(folder)


@pytest.mark.parametrize("case", ANSWERS)
def test_generated_models_agree_with_libsdformat(case, tmp_path):
    for name, text in case["files"].items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    theirs = case["answer"]
    if theirs is None:
        with pytest.raises(InputError):
            read(tmp_path / "top")
        return
    draft = read(tmp_path / "top")
    for ours, key in zip(draft.body("it"), ("mass", "centre", "inertia"), strict=True):
        np.testing.assert_allclose(ours, theirs[key], atol=1e-9)
    assert set(draft.landmarks) == set(theirs["links"])
    for name, place in theirs["links"].items():
        np.testing.assert_allclose(draft.landmarks[name][:3, 3], place, atol=1e-9)
    places = [rotor.frame[:3, 3] for rotor in draft.rotors]
    np.testing.assert_allclose(np.sort(places, axis=0), np.sort(theirs["rotors"], axis=0), atol=1e-9)


def test_a_motor_has_the_plug_ins_defaults(tmp_path):
    (rotor,) = drafted(tmp_path, LINK + motor("<timeConstantUp>0.05</timeConstantUp>")).rotors
    assert rotor[1:] == (False, (0, 0, 8.54858e-6 * 838**2), 0.016, (0.05, 0.025), 838)


def test_a_rotor_is_where_its_joint_is(tmp_path):
    joint = '<joint name="j"><parent>b</parent><child>l</child><pose>0.1 0.2 0 0 0 0</pose></joint>'
    (rotor,) = drafted(tmp_path, LINK + '<link name="b"/>' + joint + motor("<jointName>j</jointName>")).rotors
    np.testing.assert_allclose(rotor.frame[:3, 3], [0.1, 0.2, 0])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_what_gazebo_reads_need_not_be_strict_xml(encoding, tmp_path):
    visual = """<visual name="a<b & ü"gz:x='1'><gz:y>&nbsp; &</gz:y></visual><!-- -- --->"""
    body = link(visual + "<inertial><mass><!-- kg --><![CDATA[3]]></mass></inertial>")
    assert drafted(tmp_path, body, encoding).body("it")[0] == 3


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (link("<inertial><mas>3</mas></inertial>"), "<mas>"),
        (link('<inertial><mass value="3"/></inertial>'), "'value'"),
        (link('<origin xyz="1 0 0"/>'), "<origin>"),
        (link("<intertial/>"), "<intertial>"),
        (link('<pose degree="true">0 0 0 0 0 90</pose>'), "'degree'"),
        (link('<pose rotation_format="quat_wxyz">0 0 0 1 0 0 0</pose>'), "quat_wxyz"),
        (link('<pose relative_to="l"/>'), "cycle"),
        (link("<inertial><fluid_added_mass><xx>1</xx></fluid_added_mass></inertial>"), "fluid_added_mass"),
        (link("<velocity_decay><linear>0.1</linear></velocity_decay>"), "velocity_decay"),
        (link('<inertial auto="true"/><collision><geometry><mesh/></geometry></collision>'), "mesh"),
        (link('<inertial auto="true"/><collision><pose relative_to="f"/></collision>'), "another frame"),
        (LINK + LINK, "name of its own"),
        (LINK + motor("<motorType>force</motorType>"), "motorType"),
        (LINK + motor("<motorConstnat>1e-5</motorConstnat>"), "motorConstnat"),
        (LINK + motor() + '<plugin filename="gz-sim-lift-drag-system"/>', "lift-drag"),
        ("<include><uri>a</uri><experimental:params><link/></experimental:params></include>", "params"),
        ('<model name="m">' * 40 + "</model>" * 40, "32 deep"),
    ],
)
def test_what_would_change_the_numbers_unread_is_refused(body, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        drafted(tmp_path, body)


@pytest.mark.parametrize(
    ("body", "note"),
    [
        (link(""), "default of 1 kg"),
        (link(INERTIAL + "<gravity>0</gravity>"), "weightless"),
        (link(INERTIAL + INERTIAL), "a second"),
        (link(INERTIAL + '<pose frame="other"/>'), "frame that is named"),
        (LINK + "<colour/>", "'colour'"),
        (LINK + '<plugin filename="libparachute.so"/>', "libparachute"),
    ],
)
def test_what_is_assumed_or_left_out_is_named(body, note, tmp_path):
    (found,) = drafted(tmp_path, body).notes
    assert note in found
