"""An entry for lsy_drone_racing that flies an exported `race` policy. It needs only NumPy and ONNX Runtime.

Copy it and `policy.onnx` into that project's `control` folder, and set `control_mode = "attitude"`.
"""

import functools
import os
from pathlib import Path

import numpy as np
import onnxruntime
from lsy_drone_racing.control import Controller


@functools.cache
def session():
    return onnxruntime.InferenceSession(os.environ.get("POLICY") or Path(__file__).with_name("policy.onnx"))


class AirschoolEntry(Controller):
    def __init__(self, obs, info, config):
        super().__init__(obs, info, config)
        self.shapes = {port.name: port.shape for port in session().get_inputs()}
        self.memory = np.zeros(self.shapes["memory"])

    def compute_control(self, obs, info=None):
        inputs = {
            "position": obs["pos"],
            "quaternion": np.roll(obs["quat"], 1),  # Theirs have w last.
            "velocity": obs["vel"],
            "body_rate": obs["ang_vel"],
            "gate_positions": obs["gates_pos"],
            "gate_quaternions": np.roll(obs["gates_quat"], 1, axis=1),
            "next_gate": obs["target_gate"] if "target_gate" in obs else obs["n_gates_passed"],
            "pole_positions": obs["obstacles_pos"],
            "memory": self.memory,
        }
        feed = {
            name: np.reshape(inputs[name], shape).astype(np.float32) for name, shape in self.shapes.items()
        }
        command, self.memory = session().run(["command", "next_memory"], feed)
        return command  # roll, pitch, yaw and thrust
