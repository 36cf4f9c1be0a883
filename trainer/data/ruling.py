"""Lined paper behind real writing."""

import numpy as np

from trainer.core.preprocessing import Pixels


def add_ruling(grey: Pixels, random: np.random.Generator) -> Pixels:
    """The same writing on lined paper."""
    height = len(grey)
    spacing, thickness = random.uniform(0.3, 0.6) * height, max(random.uniform(0.015, 0.035) * height, 1)
    distance = np.abs((np.arange(height) + random.uniform(0, spacing)) % spacing - spacing / 2)
    darkness = np.clip(thickness / 2 + 0.5 - distance, 0, 1) * random.uniform(0.3, 0.7)
    return np.asarray(grey * (1 - darkness[:, None]), np.uint8)
