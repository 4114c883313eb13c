"""`make bench`: time, memory and fit. Run it on an idle machine."""

import argparse

from . import build, consensus, engine, functions, paper_runs, scale
from .common import PAPER_SIZE, REAL_K, load_dataset, run_in_subprocess


def _cache_datasets() -> dict[str, int]:
    return {name: load_dataset(name).n_obs for name in (*REAL_K, PAPER_SIZE)}


def main() -> None:
    """Run the chosen parts, by default all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--k", type=int, nargs="*", default=[5, 15, 50])
    parser.add_argument(
        "--large-k",
        type=int,
        nargs="*",
        help="values of K at which the peers also run at paper size",
    )
    sizes = [3000, 30_000, 110_000]
    parser.add_argument(
        "--cells",
        type=int,
        nargs="*",
        default=sizes,
        help="cell counts for the parts functions and notebooks",
    )
    args = parser.parse_args()
    parts = {
        "engine": lambda: engine.report_runs(
            args.k, args.k if args.large_k is None else args.large_k
        ),
        "kernel": engine.report_kernel_limits,
        "consensus": consensus.print_speedups,
        "growth": consensus.report_growth,
        "functions": lambda: functions.report_function_times(args.cells),
        "paper": paper_runs.report_sweep_time,
        "books": build.report_build_times,
        "notebooks": lambda: scale.print_notebook_times(args.cells),
        "million": scale.report_million_cells,
    }
    if set(args.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    run_in_subprocess(_cache_datasets)
    for name in args.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
