"""What the displays share."""

from typing import Any, Self

from matplotlib import colormaps
from matplotlib.axes import Axes

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
GUIDE: dict[str, Any] = {"color": "0.6", "linestyle": ":", "linewidth": 1, "zorder": 0}


class Display:
    """A figure's data, which ``plot`` draws."""

    @property
    def figsize(self) -> tuple[float, float]:
        """The size in inches that suits the figure."""
        return 4.6, 4.2

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or in a new figure, and store ``ax_`` and ``figure_``."""
        if ax is None:
            import matplotlib.pyplot as plt  # it picks a backend, which a report does without

            ax = plt.subplots(figsize=self.figsize, layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        self._draw(ax)
        return self

    def _draw(self, ax: Axes) -> None:
        raise NotImplementedError


def colours(n: int) -> list[Any]:
    """Return ``n`` colours that differ."""
    if n <= len(_COLOURS):
        return _COLOURS[:n]
    return list((colormaps["tab20"] if n <= 20 else colormaps["turbo"].resampled(n))(range(n)))


def literal(name: Any) -> str:
    """Keep matplotlib from reading a name as mathematics, or hiding it from a legend."""
    text = str(name).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def unit_square(ax: Axes, xlabel: str, ylabel: str) -> None:
    """Set up axes from 0 to 1, with the diagonal."""
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=xlabel, ylabel=ylabel, aspect="equal")
    ax.spines[["top", "right"]].set_visible(False)
