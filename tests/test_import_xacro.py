import importlib.util

import numpy as np
import pytest

from airschool import InputError
from airschool.importers import isolated, xacro_expressions
from airschool.importers.vehicles import read


def robot(body):
    return f'<robot name="q" xmlns:xacro="http://www.ros.org/wiki/xacro">{body}</robot>'


def written(folder, body, files=None):
    files = {"src/quad/urdf/quad.xacro": robot(body), **(files or {})}
    files["src/quad/package.xml"] = "<package><name>quad_description</name></package>"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "src/quad/urdf/quad.xacro"


def test_macros_packages_and_yaml_are_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("LOAD", "100")
    files = {
        "src/quad/config/quad.yaml": "body: {mass: 0.5, arm: !millimeters 200}",
        "src/parts/package.xml": "<package><name>parts</name></package>",
        "src/parts/part.xacro": robot(
            """<xacro:macro name="part" params="name mass *origin"><link name="${name.upper()}"><inertial>
            <xacro:insert_block name="origin"/><mass value="${mass}"/></inertial>
            <visual><mesh filename="$(find meshes)/a.dae"/></visual></link></xacro:macro>"""
        ),
    }
    body = """<xacro:include filename="$(find parts)/*.xacro"/><xacro:arg name="more" default="0.25"/>
    <xacro:include filename="absent.xacro" optional="true"/>
    <xacro:property name="p" value="${xacro.load_yaml('$(find quad_description)/config/quad.yaml')}"/>
    <xacro:part name="a" mass="${p.body.mass + $(arg more) + $(optenv LOAD 1)}">
    <origin xyz="${p['body']['arm'] * math.cos(pi)} 0 0"/></xacro:part>"""
    draft = read(written(tmp_path, body, files))
    assert draft.body("it")[0] == 1.75
    assert read(written(tmp_path, body, files), {"more": "1"}).body("it")[0] == 2.5
    np.testing.assert_allclose(draft.landmarks["A"][:3, 3], [-0.2, 0, 0])
    assert ["absent.xacro" in draft.notes[0], "LOAD" in draft.notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('<xacro:include filename="$(find rotors)/a.xacro"/>', "a.xacro from the package 'rotors'"),
        ('<xacro:include filename="../../../private/a.xacro"/>', "outside"),
        ('<xacro:include filename="../../../private/*"/>', "outside"),
        ("""<a b="${xacro.load_yaml('../../../private/a.yaml')}"/>""", "outside"),
        ('<a b="$(arg size)"/>', "--arg size=VALUE"),
        ('<a b="$(env HOME)"/>', "environment"),
        ('<a b="$(eval 1 + 1)"/>', "eval"),
        ('<a b="${(lambda: (1).__class__)()}"/>', "'__class__' is refused"),
        ('<a b="${python.vars()}"/>', "'vars' is not defined"),
        ('<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>', "without end"),
        ("""<a b="${'a' * 10**10}"/>""", "within the limits"),
    ],
)
def test_what_a_model_may_not_do_is_refused(body, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(written(tmp_path, body, {"private/a.xacro": robot(""), "private/a.yaml": "a: 1"}))


@pytest.mark.parametrize(
    "expression", ["(x for x in []).gi_frame", "''.format", "[__builtins__ for x in [1]]"]
)
def test_an_expression_cannot_reach_into_python(expression):
    with pytest.raises(InputError, match="refused"):
        xacro_expressions.evaluate(expression, {})


def test_an_endless_calculation_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(isolated, "MAX_SECONDS", 1.0)
    with pytest.raises(InputError, match="limits of 1 s"):
        read(written(tmp_path, '<a b="${9**9**9}"/>'))


def test_only_a_file_that_uses_xacro_needs_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert read(written(tmp_path, "")).name == "q"
    with pytest.raises(
        InputError, match=r"^This needs the xacro extra. In a clone: pip install '.\[xacro\]'$"
    ):
        read(written(tmp_path, '<a b="${1}"/>'))
