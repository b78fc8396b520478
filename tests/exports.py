"""The C and the ONNX of one flight computer, ready to be called."""

import numpy as np
import onnxruntime

from airschool.export import bundle, c_source, compiled
from airschool.export.formats import onnx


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
        shaped = {name: given[name].reshape(port.shape or 1) for name, port in self.step.inputs.items()}
        command = np.empty_like(self.step.fallback)
        failed = self.library.airschool_act(
            self.memories[0].ctypes, np.hstack([*given.values()]).ctypes, command.ctypes
        )
        other, self.memories[1], usable = self.session.run(None, shaped | {"memory": self.memories[1]})
        assert bool(failed) != bool(usable[0])
        return np.array([command, other]), bool(failed)
