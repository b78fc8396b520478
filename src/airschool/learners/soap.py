"""SOAP (Vyas and others, 2024): Adam, run in the eigenbasis of each weight matrix's gradients."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PyTree

from airschool.core.arrays import AnyArray, Scalar

MOMENTUM, SMOOTHING = 0.9, 0.99
REFRESH = 20  # updates between eigendecompositions
WARM_UP = 30  # updates over which the learning rate rises
OUTLIER = 1.5  # times the usual norm, to which a gradient is clipped

type Matrix = Float[AnyArray, "rows columns"]


class Basis(NamedTuple):
    """For one side of a matrix."""

    covariance: Matrix
    axes: Matrix


class Moments(NamedTuple):
    mean: Matrix  # of the gradient
    square: Matrix  # of the gradient in the two bases
    left: Basis
    right: Basis


class SoapState(NamedTuple):
    moments: list[Moments]  # for each array of weights
    usual_norm: Float[AnyArray, ""]
    updates: Float[AnyArray, ""]


class Soap(eqx.Module):
    """It suits a small network and a costly gradient. It has `Adam`'s interface."""

    def init(self, weights: PyTree) -> SoapState:
        def fresh(leaf: AnyArray) -> Moments:
            zeros = np.zeros(_matrix(np.asarray(leaf)).shape, np.float32)
            eyes = (np.eye(size, dtype=np.float32) for size in zeros.shape)
            return Moments(zeros, zeros, *(Basis(0 * eye, eye) for eye in eyes))

        return SoapState([*map(fresh, jax.tree.leaves(weights))], *np.zeros(2, np.float32))

    def descend[Tree](
        self, weights: Tree, gradient: Tree, state: SoapState, rate: Scalar
    ) -> tuple[Tree, SoapState]:
        # One crash can give a gradient far larger than any other, or none that is finite.
        norm = optax.tree.norm(gradient)
        sound, updates = jnp.isfinite(norm), state.updates + 1
        usual = jnp.where(state.usual_norm > 0, state.usual_norm, jnp.where(sound, norm, 0.0))
        scale = jnp.minimum(1.0, OUTLIER * usual / (norm + 1e-20))
        gradients = [jnp.where(sound, _matrix(leaf) * scale, 0.0) for leaf in jax.tree.leaves(gradient)]
        usual = jnp.where(sound, 0.98 * usual + 0.02 * jnp.minimum(norm, 2 * usual), usual)

        moments = [*map(_taken_in, state.moments, gradients, strict=True)]
        moments = jax.lax.cond(
            updates % REFRESH == 5, lambda all: [*map(_refreshed, all)], lambda all: all, moments
        )
        rate = (
            rate
            * jnp.minimum(updates / WARM_UP, 1.0)
            * jnp.sqrt(1 - SMOOTHING**updates)
            / (1 - MOMENTUM**updates)
        )
        leaves, form = jax.tree.flatten(weights)
        moved = [
            leaf - rate * _direction(each).reshape(leaf.shape)
            for leaf, each in zip(leaves, moments, strict=True)
        ]
        return jax.tree.unflatten(form, moved), SoapState(moments, usual, updates)


def _matrix(leaf: AnyArray) -> Matrix:
    return leaf.reshape(-1, leaf.shape[-1] if leaf.ndim else 1)


def _taken_in(moments: Moments, gradient: Matrix) -> Moments:
    left, right = moments.left, moments.right
    return Moments(
        MOMENTUM * moments.mean + (1 - MOMENTUM) * gradient,
        SMOOTHING * moments.square + (1 - SMOOTHING) * (left.axes.T @ gradient @ right.axes) ** 2,
        left._replace(covariance=SMOOTHING * left.covariance + gradient @ gradient.T),
        right._replace(covariance=SMOOTHING * right.covariance + gradient.T @ gradient),
    )


def _refreshed(moments: Moments) -> Moments:
    """With new axes, among which the mean square is shared out again."""
    left, right = (side._replace(axes=jnp.linalg.eigh(side.covariance)[1]) for side in moments[2:])
    square = (
        (left.axes.T @ moments.left.axes) ** 2 @ moments.square @ (moments.right.axes.T @ right.axes) ** 2
    )
    return Moments(moments.mean, square, left, right)


def _direction(moments: Moments) -> Float[Array, "rows columns"]:
    left, right = moments.left.axes, moments.right.axes
    return left @ (left.T @ moments.mean @ right / (jnp.sqrt(moments.square) + 1e-12)) @ right.T
