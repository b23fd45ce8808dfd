"""The local copula: new samples from random rotations of neighbouring real ones."""

from simlib.simulators.local_copula.model import LocalCopula

__all__ = ["LocalCopula"]
