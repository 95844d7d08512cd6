"""Runs contenders against each other, and judges the ratios."""
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import geometric_mean, median

from contenders import Contender

Rows = dict[str, float]  # microseconds, by the name of the row
Measure = Callable[[Contender], Rows]


@dataclass
class Judge:
    missed: int = 0
    ratios: dict[str, Rows] = field(default_factory=dict)  # of the last race, for each of our contenders

    def verdict(self, ratio: float, limit: float | None) -> str:
        self.missed += limit is not None and ratio > limit
        return f"{ratio:7.3f}{'!' if limit is not None and ratio > limit else ' '}"

    def race(self, ours: list[Contender], others: list[Contender], measures: list[Measure], limits: Rows,
             rounds: int) -> None:
        """`limits` has the highest ratio that a row may have; "*" stands for every row, and "mean" for their
        geometric mean. A ratio above its limit is marked with a !."""
        everyone = [*ours, *others]
        self.ratios = {mpi.name: {} for mpi in ours}
        print(f"{'microseconds':24}", *(f"{mpi.name:>15}" for mpi in (ours[0], *others)),
              " ratio of", ", ".join(self.ratios))
        for measure in measures:
            results: dict[str, list[Rows]] = {mpi.name: [] for mpi in everyone}
            for _ in range(rounds):
                for mpi in random.sample(everyone, len(everyone)):
                    results[mpi.name].append(measure(mpi))
            for row in results[ours[0].name][0]:
                times = {name: [rows.get(row, float("inf")) for rows in runs] for name, runs in results.items()}
                for name, ratios in self.ratios.items():
                    ratios[row] = max(median(mine / its for mine, its in zip(times[name], times[mpi.name]))
                                      for mpi in others)
                print(f"{row:24}", *(f"{median(times[mpi.name]):15.3f}" for mpi in (ours[0], *others)),
                      *(self.verdict(each[row], limits.get(row, limits.get("*"))) for each in self.ratios.values()),
                      flush=True)
        print(f"{'geometric mean':{24 + 16 * (1 + len(others))}}",
              *(self.verdict(geometric_mean(each.values()), limits.get("mean")) for each in self.ratios.values()))
