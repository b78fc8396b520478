"""A small convolution with memory, for an image in which little happens in any one step."""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from airschool.core.arrays import AnyArray, Memory, Scalar
from airschool.core.images import surround
from airschool.core.scene import Panel
from airschool.nets.layers import Inputs, Network, Outputs, Probed

Maps = Float[AnyArray, "channels pixels"]

GAIN = 0.2  # Kernels are kept this much larger than they act, so that they learn gently.
FAINT_LEAK = 0.96  # the share that is kept of a value under 1, which is likely to be noise
EMPTY = 0.1  # the weight of a map in which nothing stands out
GAZE_SCALE = 3.0


class Retina(eqx.Module):
    """Each channel weighs a pixel against those around it, and keeps a leaky sum of that."""

    kernels: Float[AnyArray, "channels 2"]  # the weights of the centre and of the surround
    leak: Float[AnyArray, " channels"]  # the logit of the share that is kept at each step
    shape: tuple[int, int] = eqx.field(static=True)

    @staticmethod
    def drawn(
        shape: tuple[int, int], channels: int, longest: float, generator: np.random.Generator
    ) -> Retina:
        """Each starts by passing the image on. Their memories run from `longest` steps down to a dozen."""
        kernels = np.array([1.5, 0.0]) + 0.1 * generator.normal(size=(channels, 2))
        return Retina(
            kernels.astype(np.float32), np.log(np.geomspace(longest, 12, channels, dtype=np.float32)), shape
        )

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    @property
    def kept(self) -> Float[Array, "channels 1"]:
        return jax.nn.sigmoid(self.leak)[:, None]

    def at_rest(self) -> Maps:
        return np.zeros((len(self.leak), self.pixels), np.float32)

    def filtered(self, image: Float[AnyArray, " pixels"]) -> Maps:
        around = surround(jnp.reshape(image, self.shape)).ravel()
        return GAIN * (self.kernels[:, :1] * image + self.kernels[:, 1:] * around)


class SeeingMemory(NamedTuple):
    maps: Maps
    gaze: Float[AnyArray, "channels 3"]
    body: Memory


class Seeing(Network):
    """A retina, the centre of what stands out in each of its maps, and then any other network.

    This is the spatial soft maximum of Levine et al. (2016). The other network has three further outputs for
    each map, its gaze, which weight the pixels at the next step by a Gaussian of any place and width.
    """

    retina: Retina
    body: Network  # is given the place and the size of each centre, and then the inputs after the image

    @staticmethod
    def sizes_of_body(retina: Retina, inputs: int, outputs: int) -> tuple[int, int]:
        return inputs - retina.pixels + 3 * len(retina.leak), outputs + 3 * len(retina.leak)

    def initial_memory(self) -> SeeingMemory:
        gaze = np.zeros((len(self.retina.leak), 3), np.float32)
        return SeeingMemory(self.retina.at_rest(), gaze, self.body.initial_memory())

    def __call__(self, memory: SeeingMemory, inputs: Inputs) -> tuple[SeeingMemory, Outputs]:
        retina, (image, rest) = self.retina, jnp.split(inputs, [self.retina.pixels])
        kept = jnp.where(memory.maps > 1, retina.kept, FAINT_LEAK)
        maps = jnp.maximum(kept * memory.maps + retina.filtered(image), 0.0)
        rows, columns = np.meshgrid(*(np.linspace(-1, 1, size) for size in retina.shape), indexing="ij")
        places = np.array([np.ones_like(rows), rows, columns, -(rows**2) - columns**2], "f").reshape(4, -1)
        attention = GAZE_SCALE * jnp.dot(memory.gaze, places[1:], precision="highest")
        weights = jnp.maximum(maps - 1, 0.0) ** 2 * jnp.exp(jnp.minimum(attention, 20.0))
        total, row, column = jnp.unstack(jnp.dot(weights, places[:3].T, precision="highest"), axis=-1)
        total += EMPTY
        centres = 2 * row / total, 2 * column / total, jnp.log(total) / 3
        body, outputs = self.body(memory.body, jnp.concatenate([*centres, rest]))
        outputs, gaze = jnp.split(outputs, [len(outputs) - memory.gaze.size])
        return SeeingMemory(maps, gaze.reshape(memory.gaze.shape), body), outputs

    def panels(self, memory: SeeingMemory, dynamics: dict[str, Scalar]) -> dict[str, Panel]:
        first = Panel(memory.maps[0].reshape(self.retina.shape), "frames")
        return {"The first map of the convolution": first} | self.body.panels(memory.body, dynamics)

    def findings(self, probed: Probed) -> dict[str, Any]:
        # For each pixel of a map: the kernel, the leak, the gaze, the weight, and the three sums.
        seeing = (2 + 1 + 3 + 2 + 3) * self.retina.at_rest().size
        return super().findings(probed) | {
            "multiply_adds": seeing + self.body.findings(probed)["multiply_adds"]
        }
