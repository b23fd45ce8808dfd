"""Does a simulated table look real?"""

from simlib.realism.detection import COPY, held_out
from simlib.realism.paper_tests import TESTS, compare

__all__ = ["COPY", "TESTS", "compare", "held_out"]
