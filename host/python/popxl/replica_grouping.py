"""Groups of replicas, for collectives and variables."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ReplicaGrouping:
    """A group's members are `stride` apart. Make one with `Ir.replica_grouping`."""

    replicas: int
    stride: int
    group_size: int

    def __post_init__(self) -> None:
        span = self.stride * self.group_size
        if self.stride < 1 or self.group_size < 1 or self.replicas % span:
            raise ValueError(
                f"{self.replicas} replicas do not divide into groups of {self.group_size}, "
                f"{self.stride} apart"
            )

    @property
    def num_groups(self) -> int:
        return self.replicas // self.group_size

    @property
    def assignment(self) -> list[int]:
        """The group of each replica."""
        span = self.stride * self.group_size
        return [r % self.stride + r // span * self.stride for r in range(self.replicas)]

    def transpose(self) -> ReplicaGrouping:
        """The grouping that joins the first members of these groups, the second, and so on."""
        if self.stride == 1:
            return ReplicaGrouping(self.replicas, self.group_size, self.num_groups)
        if self.stride != self.num_groups:
            raise ValueError(f"no stride and size describe the transpose of {self}")
        return ReplicaGrouping(self.replicas, 1, self.num_groups)
