"""What a line is made of before it meets the pixel grid."""

from typing import NamedTuple

from synthgen.core.randomness import Floats, Ints
from synthgen.fonts.raster import fill_outlines
from synthgen.writing.strokes import draw_strokes


class Proportions(NamedTuple):
    """The proportions that letters come with, so that a writer's own can replace them."""

    pitch: float
    ascender: float
    descender: float
    slant: float
    radius: float
    latin_like: bool
    """False for scripts without an x-height, whose proportions are left much as they are."""
    joining: bool = False
    """True for scripts whose letters must touch. Thinning their strokes would pull them apart."""

    @property
    def inked(self) -> float:
        """The radius that bent strokes have before the pen adds its own."""
        return self.radius if self.joining else 0.0


class VectorLine(NamedTuple):
    """Points in x-heights, with y upwards from the baseline, in the columns of `fonts.outlines`."""

    points: Floats
    owners: Ints
    """For each point, the index in the text of the character that it draws."""
    proportions: Proportions
    filled: bool
    """Whether the points are outlines to fill, or the path of a pen."""

    def rasterise(self, height: int, width: int) -> Floats:
        """The ink, once the points have been moved to pixels."""
        return (fill_outlines if self.filled else draw_strokes)(self.points, height, width)
