"""The formats that a policy can be written in. Each is one module with a function `export(job)`."""

FORMATS = {
    "c": "airschool.export.formats.c",
    "onnx": "airschool.export.formats.onnx",
    "crazyflie": "airschool.export.formats.crazyflie.app",
}
