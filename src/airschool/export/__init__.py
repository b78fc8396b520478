"""A trained policy as C, as ONNX, or as a Crazyflie app."""
