"""Campaigns: plant effects, run methods on the data sets, and score them against the truth."""

from simlib.campaign.dataset import Dataset, draw_dataset
from simlib.campaign.designs import DESIGNS, Design
from simlib.campaign.designs.random_taxa import RandomTaxa as Scenario

__all__ = ["DESIGNS", "Dataset", "Design", "Scenario", "draw_dataset"]
