"""The formats that a policy can be written in. Each is one module with a function `export(job)`."""

FORMATS = {
    "c": "airschool.export.formats.c",
    "onnx": "airschool.export.formats.onnx",
    "nir": "airschool.export.formats.nir.writer",
    "crazyflie": "airschool.export.formats.crazyflie.app",
    "px4": "airschool.export.formats.px4.module",
    "px4-raptor": "airschool.export.formats.px4.raptor",
}
