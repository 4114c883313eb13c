"""The parameters of a notebook that a person runs, outside Make."""

from contextlib import chdir
from typing import Any

from ..errors import InputError, format_unknown_name_error
from ..io.files import PathLike
from .build import resolve_step
from .record import is_current
from .steps import PART_OF, Step, plan_steps
from .study import read_study


def parameters_by_hand(kind: str, name: str = "", study: PathLike = "") -> dict[str, Any]:
    """Return the parameters that `make` gives a notebook, but with a scratch directory as ``out``.

    It refuses to if the earlier steps that the notebook reads are missing or out of date.

    Parameters
    ----------
    kind
        The notebook's name after its number.
    name
        The dataset, model or comparison; by default the first.
    study
        As for `read_study`.

    Returns
    -------
    dict
        The values by name. Paths are relative to ``notebooks/``, where Jupyter runs a notebook.

    Examples
    --------
    >>> values = pipeline.parameters_by_hand("train")
    """
    loaded_study = read_study(study)
    steps = {step.name: step for step in plan_steps(loaded_study)}
    steps_by_item = {step.item: step for step in steps.values() if step.kind == kind}
    if (name and name not in steps_by_item) or (kind in PART_OF and not steps_by_item):
        raise InputError(format_unknown_name_error(f"name for {kind}", name, steps_by_item))
    step = steps_by_item.get(name) or next(iter(steps_by_item.values()), Step(kind))
    values: dict[str, Any] = {}
    prerequisites = ["summarise"]  # for a notebook that has not been saved in notebooks/ yet
    with chdir(loaded_study.root / "notebooks"):
        if steps_by_item:
            values, job = resolve_step(loaded_study, step)
            prerequisites = job["needs"]
        for prerequisite in prerequisites:  # the list grows by the prerequisites of each
            job = resolve_step(loaded_study, steps[prerequisite])[1]
            if not is_current(loaded_study.steps / prerequisite, job):
                raise InputError(
                    f"The step {prerequisite} is missing or out of date. Run `make` first."
                )
            prerequisites += [x for x in job["needs"] if x not in prerequisites]
    output_directory = loaded_study.derived / "by_hand" / step.directory_name
    output_directory.mkdir(parents=True, exist_ok=True)
    return {**values, "out": str(output_directory), "simulated": loaded_study.simulated}
