"""Choosing the next point, with Optuna's tree-structured Parzen estimator."""

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from airschool.sweeps.plan import Plan, Point, Range


def propose(plan: Plan, merits: list[float | None]) -> Point:
    """`merits` are those of the plan's points, or None for one that is still training.

    The study is made afresh from them, so the sweep's folder is the only record.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space = {key: _distribution(axis) for key, axis in plan.space.items()}
    lists = {key: axis for key, axis in plan.space.items() if isinstance(axis, list)}
    sampler = optuna.samplers.TPESampler(seed=len(merits), n_startup_trials=max(3, min(10, plan.size // 3)))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for point, merit in zip(plan.points, merits, strict=True):
        places = {key: choices.index(point[key]) for key, choices in lists.items()}
        state = TrialState.RUNNING if merit is None else TrialState.COMPLETE
        study.add_trial(create_trial(state=state, value=merit, params=point | places, distributions=space))
    drawn = study.ask(space).params
    return {key: lists[key][value] if key in lists else value for key, value in drawn.items()}


def _distribution(axis: Range | list) -> BaseDistribution:
    if isinstance(axis, list):
        return CategoricalDistribution(range(len(axis)))  # by place, since a choice may itself be a list
    if axis.whole:
        return IntDistribution(int(axis.low), int(axis.high), axis.log)
    return FloatDistribution(axis.low, axis.high, axis.log)
