"""A trained policy outside the simulator: as a pilot, as C, as ONNX or as a Crazyflie app."""
