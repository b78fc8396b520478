import dataclasses
import shutil
import subprocess

import emulator
import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
from conftest import evaluated
from exports import Exports, step_of
from helpers import untrained
from probes import Mirror

import airschool
from airschool import InputError
from airschool.export import bundle, c_source, compiled, quantise
from airschool.export.formats import onnx
from airschool.rollout import evaluation
from airschool.runs.distilling import student_of


def test_int8_is_a_quarter_of_the_size_and_equals_the_rounded_policy():
    controller = untrained("hover")
    rounded = dataclasses.replace(controller, policy=quantise.rounded(controller.policy))
    small, (inputs, _, commands) = (
        Exports(rounded, int8=True),
        step_of(rounded).sample(evaluation.seed_of(1, 0), 1),
    )
    assert abs(small({name: values[0] for name, values in inputs.items()})[0] - commands[0]).max() < 1e-5
    assert small.source.code.table_bytes < 0.4 * 4 * 1860
    assert len(small.model) < len(onnx.model(step_of(controller), "test", False)) - 2 * 1792


def test_an_export_is_flown_and_int8_costs_under_a_point(hover_run, tmp_path):
    result = hover_run.export("C", tmp_path / "new/c", int8=True)
    assert sorted(result.files) == ["policy.c", "policy.h", "self_test.c"]
    assert result.scores["export"]["success_rate"] >= result.scores["original"]["success_rate"] - 0.01 > 0.97
    assert result.scores["export"]["final_error"] != result.scores["original"]["final_error"]
    assert all(line.used < line.available for line in result.budget)
    with pytest.raises(InputError, match="already exists"):
        hover_run.export("onnx", tmp_path / "new/c")


def test_the_self_test_notices_a_wrong_weight():
    files = c_source.source(step_of(untrained("hover")), "test", False).files
    with pytest.raises(airschool.AirschoolError, match="self-test"):
        compiled.load(["cc"], files | {"policy.c": files["policy.c"].replace("tanhf", "sinhf")})


@pytest.mark.skipif(not emulator.AVAILABLE, reason="needs gcc-arm-none-eabi and qemu-system-arm")
@pytest.mark.parametrize("task", ["hover", "adapt-any"])
def test_it_fits_a_cortex_m4(task, tmp_path):
    for name, text in c_source.source(step_of(untrained(task)), "test", False).files.items():
        (tmp_path / name).write_text(text)
    found = emulator.measured(tmp_path)
    assert found["failed_step"] == 0 and 5_000 < found["instructions"] <= 40_000
    assert 0 < found["stack"] <= 512 and found["flash"] <= 32 * 1024


def test_users_text_cannot_leave_its_comment(tmp_path):
    name = 'a */ #error "out" /* ??/\n\\\n#error out\r*\\\n/ é'
    for file, text in c_source.source(step_of(untrained("hover")), name, False).files.items():
        (tmp_path / file).write_text(text)
    seen = subprocess.run(
        ["cc", *compiled.STRICT, "-E", "-P", "policy.c"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert "_error" not in seen.stdout and "_error" in (tmp_path / "policy.h").read_text()


def test_an_operation_that_cannot_be_exported_is_named():
    class Spectral(Mirror):
        def features(self, observation):
            return jnp.fft.fft(jnp.hstack([observation, -observation])).real

    with pytest.raises(InputError, match=r"operation `\w+` .*test_export.py, line \d+"):
        step_of(untrained(Spectral)).graph()


@pytest.mark.slow
def test_a_student_a_quarter_the_size_flies_as_well_and_outlives_its_teacher(hover_run, tmp_path):
    teacher = airschool.load(shutil.copytree(hover_run.path, tmp_path / "teacher"))
    student = student_of(
        teacher, tmp_path / "student", {"learner.iterations": 400, "learner.quick_compile": True}
    )
    shutil.rmtree(teacher.path)
    result = airschool.load(student.path).train()
    assert 400 < result["network"]["weights"] <= evaluated(hover_run)["network"]["weights"] / 4
    assert result["policy"]["success_rate"] >= evaluated(hover_run)["policy"]["success_rate"] - 0.025
    with pytest.raises(InputError, match="teacher"):
        airschool.train("hover", learner="distill", out=tmp_path / "orphan")
    assert not (tmp_path / "orphan").exists()


def test_an_export_that_flies_worse_than_its_policy_is_not_written(hover_run, tmp_path, monkeypatch):
    monkeypatch.setattr(quantise, "rounded", lambda policy: jax.tree.map(np.negative, policy))
    with pytest.raises(airschool.AirschoolError, match="flies worse"):
        hover_run.export("c", tmp_path / "out", int8=True)
    assert not any(tmp_path.iterdir())


def test_an_onnx_model_that_differs_from_its_policy_is_not_written(hover_run, tmp_path, monkeypatch):
    other = onnx.model(step_of(untrained("hover")), "another policy", False)
    monkeypatch.setattr(onnx, "model", lambda *_: other)
    with pytest.raises(airschool.AirschoolError, match="differs from the policy"):
        hover_run.export("onnx", tmp_path / "out")
    assert not any(tmp_path.iterdir())


def test_the_policy_alone_can_be_exported_for_the_gymnasium_observation(tmp_path):
    made = bundle.export(untrained("adapt-any"), "test", "onnx", tmp_path, observation=True)
    names = [port.name for port in onnxruntime.InferenceSession(made.files["policy.onnx"]).get_inputs()]
    assert names == ["observation", "memory"] and "ONNX Runtime gave" in made.checked


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"C:\tools\gcc.exe -O1", [r"C:\tools\gcc.exe", "-O1"]),
        (r'"C:\Program Files\cc.exe" -m64', [r"C:\Program Files\cc.exe", "-m64"]),
        (r"C:\Program Files\cc.exe", [r"C:\Program Files\cc.exe"]),
    ],
)
def test_a_compilers_path_keeps_its_backslashes_and_spaces(text, words, monkeypatch):
    monkeypatch.setenv("CC", text)
    monkeypatch.setattr(shutil, "which", lambda name: f"/{name}" if name == words[0] else None)
    assert compiled.host_compiler() == [f"/{words[0]}", *words[1:]]
