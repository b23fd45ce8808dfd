"""Generalised Lotka-Volterra dynamics. Matrices are source by target throughout."""

from simlib.dynamics.communities import RandomMatrix, random_system
from simlib.dynamics.course import Course, SimulationError
from simlib.dynamics.parts import Interaction, Intervention, Node
from simlib.dynamics.system import System

__all__ = ["Course", "Interaction", "Intervention", "Node", "SimulationError", "System"]
