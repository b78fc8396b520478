"""A run's networks as rows of boxes."""

from typing import Any

import jax
import numpy as np

from airschool.learners.actor_critic import ActorCriticState
from airschool.learners.dqn import Duelling
from airschool.learners.ppo import PPOState
from airschool.nets.critic import Critic
from airschool.nets.estimating import Estimating
from airschool.nets.layers import MLP, Dense, Hidden, count_weights
from airschool.nets.recurrent import GRU
from airschool.nets.sets import SetNetwork
from airschool.nets.spiking import Spiking

Box = tuple[int, str]  # a size, and what it is of


def networks(state: Any) -> list[dict[str, Any]]:
    """Each network in a learner's state: its name, its count of weights, and its layers."""
    actor = state.policy.network
    named = {"Actor": actor}
    if isinstance(actor, Estimating):
        named, state = {"Estimator": actor.estimator.network, "Actor": actor.actor.network}, state.teaching
    if isinstance(actor, Duelling):
        named = {"Q-network, both actor and critic": actor.body}
    if isinstance(state, PPOState):
        named["Critic"] = state.critic.network
    if isinstance(state, ActorCriticState):
        named["Critic" if len(state.critics) == 1 else "Each of two critics"] = state.critics[0]
    return [
        {"name": name, "weights": count_weights(network), "boxes": _boxes(network)}
        for name, network in named.items()
    ]


def _boxes(network: Any) -> list[Box]:
    match network:
        case MLP(hidden, head):
            return _between([*map(_hidden, hidden)], hidden[0].dense if hidden else head, head)
        case GRU(hidden, gates, feedback, head):
            return _between(
                [*map(_hidden, hidden), (len(feedback), "GRU")], hidden[0].dense if hidden else gates, head
            )
        case Spiking(layers, head):
            return _between([(len(layer.bias), "spiking") for layer in layers], layers[0], head)
        case Critic(states, actions, trunk) if states:
            inputs = len(states[0].dense.weight) + len(actions[0].dense.weight)
            branches = (
                (size, f"{kind}, for each of state and action") for size, kind in map(_hidden, states)
            )
            return [(inputs, "inputs"), *branches, *_boxes(trunk)[1:]]
        case Critic(_, _, trunk):
            return _boxes(trunk)
        case SetNetwork():
            count, size, outputs = network.items
            return [
                (count * size + len(network.context[0]), "inputs"),
                *(
                    (len(layer.bias), f"{network.activation}, for each of {count} and shared")
                    for layer in network.each
                ),
                (count * outputs + len(network.shared_head.bias), "outputs"),
            ]
    # A user's own network is known only by the shapes of its weights.
    return [
        (np.size(leaf), " by ".join(map(str, leaf.shape)))
        for leaf in jax.tree.leaves(network)
        if leaf.ndim > 1
    ]


def _hidden(layer: Hidden) -> Box:
    return len(layer.dense.bias), layer.style.activation


def _between(boxes: list[Box], first: Dense, last: Dense) -> list[Box]:
    return [(len(first.weight), "inputs"), *boxes, (len(last.bias), "outputs")]
