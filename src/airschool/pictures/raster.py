"""Scenes as pixels: single frames, and animations."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from airschool.core.scene import Scene
from airschool.pictures.charts import COLOURS
from airschool.pictures.view import HEIGHT, WIDTH, Stroke, View, bounds, steps_in

FINE = 2  # Drawn this many times too large and then reduced, to smooth the lines.
FRAME_SECONDS, MOST_FRAMES = 0.04, 250


class Canvas:
    """Draws the backdrop once for all the frames of a view."""

    def __init__(self, view: View) -> None:
        self._view, self._font = view, ImageFont.load_default(13 * FINE)
        self._backdrop = Image.new("RGB", (WIDTH * FINE, HEIGHT * FINE), "white")
        pen, (strokes, labels) = ImageDraw.Draw(self._backdrop), view.backdrop()
        for stroke in strokes:
            _paint(pen, stroke)
        for text, pixel in labels:
            pen.text(tuple(pixel * FINE), text, COLOURS["ink"], self._font, anchor="mm")

    def frame(self, scenes: Scene, step: int, seconds: float) -> Image.Image:
        image = self._backdrop.copy()
        pen = ImageDraw.Draw(image)
        for stroke in self._view.strokes(scenes, step):
            _paint(pen, stroke)
        pen.text(((WIDTH - 10) * FINE, 8 * FINE), f"{seconds:.1f} s", COLOURS["ink"], self._font, anchor="ra")
        return image.reduce(FINE)


def gif(scenes: Scene, period: float) -> bytes:
    """In real time, or sped up to last ten seconds."""
    canvas, last = Canvas(View(scenes, bounds(scenes))), steps_in(scenes) - 1
    count = int(np.clip(last * period / FRAME_SECONDS, 1, min(last, MOST_FRAMES))) + 1
    frames = [
        canvas.frame(scenes, step, step * period) for step in np.linspace(0, last, count).round().astype(int)
    ]
    palette, file = frames[len(frames) // 2].quantize(48), io.BytesIO()
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    shown = 1000 * min(last * period, MOST_FRAMES * FRAME_SECONDS) / (count - 1)
    first.save(
        file,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=[max(shown, 20)] * (count - 1) + [1000],
        loop=0,
    )
    return file.getvalue()


def _paint(pen: ImageDraw.ImageDraw, stroke: Stroke) -> None:
    points, colour = [(x, y) for x, y in (stroke.pixels * FINE).tolist()], COLOURS[stroke.colour]
    if stroke.kind == "dots":
        for point in points:
            pen.circle(point, stroke.width * FINE / 2, colour)
    elif stroke.kind == "area":
        pen.polygon(points, colour)
    else:
        pen.line(points, colour, round(stroke.width * FINE))
