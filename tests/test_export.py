import dataclasses
import shutil
import subprocess

import emulator
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
from conftest import evaluated
from helpers import untrained
from probes import Mirror

import airschool
from airschool import InputError
from airschool.export import bundle, c_source, compiled, quantise
from airschool.export.formats import onnx
from airschool.export.pilot import Pilot
from airschool.rollout import evaluation
from airschool.runs.distilling import student_of

CASES = {
    "normalised mlp": ("hover", {"network.scale_inputs": True, "network.normalisation": "layer"}, None),
    "linear, through the rate loop": ("goto", {"network.kind": "linear", "task.control": "rates"}, None),
    "gru": ("adapt-any", {}, None),
    "extractor": ("adapt", {}, "extractor"),
    "spiking": ("lander-3d", {"network.kind": "spiking"}, None),
    "squashed": ("course", {"network.activation": "leaky-relu"}, "td3"),
    "two heads of dqn": ("takeoff", {}, "dqn"),
    "set": ("herd", {}, None),
}


def step_of(controller):
    return bundle.job_for(controller, "test").step


class Exports:
    """The C and the ONNX of one controller, called alike."""

    def __init__(self, controller, int8=False):
        self.step = step_of(controller)
        self.source = c_source.source(self.step, "test", int8)
        self.library = compiled.load(["cc"], self.source.files)
        self.model = onnx.model(self.step, "test", int8)
        self.session = onnxruntime.InferenceSession(self.model)
        self.reset()

    def reset(self):
        self.memories = [np.empty_like(self.step.fresh), np.zeros_like(self.step.fresh)]
        self.library.airschool_reset(self.memories[0].ctypes)

    def __call__(self, given):
        given = {name: np.float32(given[name]) for name in self.step.inputs}
        command = np.empty_like(self.step.fallback)
        failed = self.library.airschool_act(
            self.memories[0].ctypes, np.hstack([*given.values()]).ctypes, command.ctypes
        )
        other, self.memories[1], usable = self.session.run(None, given | {"memory": self.memories[1]})
        assert bool(failed) != bool(usable[0])
        return np.array([command, other]), bool(failed)


@pytest.mark.parametrize("case", CASES)
def test_c_and_onnx_equal_the_pilot_and_refuse_what_is_not_finite(case):
    controller = untrained(*CASES[case])
    exports, pilot = Exports(controller), Pilot(controller)
    inputs, _, scored = exports.step.sample(evaluation.seed_of(1, 0), 60)
    steps = [{name: values[index] for name, values in inputs.items()} for index in range(len(scored))]
    scale = max(1, np.max(controller.task.actions.high)) if case == "squashed" else 1

    def expected(given):
        if exports.step.by_name:
            return pilot.act(**given | {"target_heading": given["target_heading"][0]})
        return np.ravel(pilot.predict(given["observation"]))

    for given in steps:
        assert abs(exports(given)[0] - expected(given)).max() < 1e-3 * scale
    # Single steps, with zeros and with values far beyond any that were seen.
    for given, factor in zip(steps[:30], [1, 0, 30] * 10, strict=True):
        given = {name: values * (1 if name == "quaternion" else factor) for name, values in given.items()}
        exports.reset(), pilot.reset()
        assert abs(exports(given)[0] - expected(given)).max() < 1e-5 * scale * max(1, factor)

    before = [memory.copy() for memory in exports.memories]
    for name in exports.step.inputs:
        for bad in np.nan, -np.inf, 1e20:
            commands, failed = exports(steps[0] | {name: np.append(steps[0][name][:-1], [bad])})
            assert failed and (commands == exports.step.fallback).all()
    assert all((now == was).all() for now, was in zip(exports.memories, before, strict=True))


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


def test_a_student_a_quarter_the_size_flies_as_well_and_outlives_its_teacher(hover_run, tmp_path):
    teacher = airschool.load(shutil.copytree(hover_run.path, tmp_path / "teacher"))
    student = student_of(
        teacher, tmp_path / "student", {"learner.iterations": 400, "learner.quick_compile": True}
    )
    shutil.rmtree(teacher.path)
    result = airschool.load(student.path).train()
    assert 400 < result["network"]["weights"] <= evaluated(hover_run)["network"]["weights"] / 4
    assert result["policy"]["success_rate"] >= 0.99
    with pytest.raises(InputError, match="teacher"):
        airschool.train("hover", learner="distill", out=tmp_path / "orphan")
    assert not (tmp_path / "orphan").exists()
