"""hone's search as a strategy of Kernel Tuner 1.5, which the extra `kernel-tuner` installs.

    kernel_tuner.tune_kernel(..., strategy=hone.kernel_tuner.Strategy(seed=0), strategy_options={"max_fevals": 100})

This runs hone's `model` strategy. Kernel Tuner still builds, checks and times the kernels, so its restrictions,
cache, objective and simulation mode apply. A configuration that fails counts as an evaluation, and the model learns
from it. The strategy's options are `max_fevals`, `time_limit` and `x0`. Several objectives at once are refused.
"""

import math
from numbers import Real
from typing import Any

from hone import _core
from hone._errors import InvalidError
from hone._knobs import Knobs
from hone._words import words

__all__ = ["Strategy"]

_OPTIONS = ("max_fevals", "time_limit", "x0", "searchspace_construction_options")


class Strategy:
    """Pass it to `kernel_tuner.tune_kernel` as `strategy=`. The same seed and the same results give the same search."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def __repr__(self) -> str:
        return f"hone.kernel_tuner.Strategy(seed={self.seed})"

    def tune(self, searchspace: Any, runner: Any, tuning_options: Any) -> list[dict[str, Any]]:
        """Kernel Tuner calls it. It returns the results in the order of evaluation."""
        from kernel_tuner.strategies.common import CostFunc
        from kernel_tuner.util import StopCriterionReached

        _require_supported(tuning_options)
        if searchspace.size == 0:
            return []
        knobs = Knobs({knob: list(values) for knob, values in searchspace.tune_params.items()})
        choices = searchspace.get_list_param_indices_numpy().tolist()
        search = _core.Search.of_choices(knobs.native, choices, words({"seed": self.seed}))
        batch = _start(searchspace, tuning_options.strategy_options) or search.propose(1)
        evaluate = CostFunc(searchspace, tuning_options, runner, snap=False)
        try:
            while batch:
                configuration = tuple(knobs.chosen(batch[0]).values())
                cost = evaluate(configuration, check_restrictions=False)
                failed = "__error__" in evaluate.results[-1] or not (isinstance(cost, Real) and math.isfinite(cost))
                search.observe(batch[0], None if failed else float(cost))
                batch = search.propose(1)
        except StopCriterionReached as reason:
            if tuning_options.verbose:
                print(reason)
        return list(evaluate.results)


def _require_supported(tuning_options: Any) -> None:
    if len(tuning_options.objective) != 1:
        raise InvalidError(f"objectives: hone's search takes one, not {len(tuning_options.objective)}")
    if unknown := [key for key in tuning_options.strategy_options if key not in _OPTIONS]:
        raise InvalidError(f"strategy_options: hone's search has no {unknown[0]!r}, only {', '.join(_OPTIONS)}")


def _start(searchspace: Any, options: Any) -> list[list[int]]:
    if "x0" not in options:
        return []
    if not searchspace.is_param_config_valid(tuple(options["x0"])):
        raise InvalidError(f"strategy_options: x0={options['x0']} is not in the search space")
    return [list(map(int, searchspace.get_param_indices(tuple(options["x0"]))))]
