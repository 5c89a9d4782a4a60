"""Figures of connections and regions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import nibabel as nib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.lines import Line2D

from skneuro._base.cells import is_image, is_path
from skneuro._base.images import load_image, read_voxels
from skneuro._base.messages import quote, shortlist
from skneuro.inspection import connection_matrix, hubs

from ._display import Display, colours, literal

_MAX_TICKS = 40


@dataclass(eq=False)
class ConnectomeMatrixDisplay(Display):
    """A matrix of regions by regions, such as a group's mean network or a difference of two.

    Parameters
    ----------
    matrix : DataFrame or array
        As from :func:`skneuro.inspection.group_networks`.
    label : str, default=""
        The colour bar's title.

    Examples
    --------
    >>> from skneuro.plotting import ConnectomeMatrixDisplay
    >>> ConnectomeMatrixDisplay.from_matrix([[0, -0.4], [-0.4, 0]]).image_.get_clim()
    (-0.4, 0.4)
    """

    matrix: Any
    label: str = ""

    @classmethod
    def from_matrix(cls, matrix: Any, label: str = "", *, ax: Axes | None = None) -> Self:
        """Draw a square matrix, with colours centred on 0 if it has negative values."""
        return cls(matrix, label).plot(ax)

    @classmethod
    def from_connections(
        cls,
        connections: pd.DataFrame,
        values: str = "frequency",
        *,
        view: str | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a column of a table from :func:`skneuro.inspection.consensus_connections`."""
        return cls(connection_matrix(connections, values, view=view), values).plot(ax)

    def _draw(self, ax: Axes) -> None:
        matrix = _square(self.matrix)
        signed = (matrix < 0).any(axis=None)
        self.image_ = ax.imshow(
            matrix.to_numpy(float),
            cmap="RdBu_r" if signed else "Reds",
            norm=CenteredNorm() if signed else Normalize(vmin=0),
            interpolation="nearest",
        )
        ax.figure.colorbar(self.image_, ax=ax, shrink=0.7, label=literal(self.label))
        if len(matrix) <= _MAX_TICKS:
            names = list(map(literal, matrix.index))
            ax.set_xticks(range(len(names)), names, rotation=90, fontsize="x-small")
            ax.set_yticks(range(len(names)), names, fontsize="x-small")
        directed = not np.allclose(matrix, matrix.T, equal_nan=True)
        ax.set(xlabel="Target" if directed else "Region", ylabel="Source" if directed else "Region")


@dataclass(eq=False)
class GlassBrainDisplay(Display):
    """Connections and hubs on nilearn's glass brain, which is kept as ``brain_``.

    Parameters
    ----------
    matrix : DataFrame
        Regions by regions. Its non-zero entries are drawn, without direction.
    coords : array-like of shape (n_regions, 3), or a label image
        Where the regions lie in MNI space, in the matrix's order. An image's labels
        are taken in ascending order.
    hubs : list
        The regions to mark.

    Examples
    --------
    >>> import pandas as pd
    >>> from skneuro.plotting import GlassBrainDisplay
    >>> matrix = pd.DataFrame([[0, 1], [1, 0]], ["PCC", "mPFC"], ["PCC", "mPFC"])
    >>> display = GlassBrainDisplay(matrix, [[0, -52, 26], [0, 52, -6]], hubs=["PCC"]).plot()
    """

    matrix: pd.DataFrame
    coords: Any
    hubs: list[Any]

    @classmethod
    def from_connections(
        cls,
        connections: pd.DataFrame,
        coords: Any,
        values: str = "frequency",
        *,
        view: str | None = None,
        max_edges: int = 100,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the first ``max_edges`` rows of a table of connections, and the hubs of them all."""
        in_view = connections if view is None else connections[connections["view"] == view]
        matrix = connection_matrix(in_view.head(max_edges), values, view=view)
        return cls(matrix, coords, list(hubs(connections, view=view).index)).plot(ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """The size in inches that suits three views of the brain."""
        return 9.0, 3.2

    def _draw(self, ax: Axes) -> None:
        from nilearn import plotting  # slow to import

        matrix, coords = _square(self.matrix).fillna(0), region_centres(self.coords)
        if coords.shape != (len(matrix), 3):
            raise ValueError(
                f"coords has shape {coords.shape}, but there are {len(matrix)} regions. Give x, y "
                "and z for each region, or the atlas that the series came from."
            )
        is_hub, hub_colour = matrix.index.isin(self.hubs), colours(3)[2]
        weights = matrix.to_numpy(float)
        # Arrows cannot be read in three projections: a pair is drawn at its stronger direction.
        upper = np.triu(np.where(abs(weights) >= abs(weights.T), weights, weights.T), 1)
        limit, signed = abs(upper).max() or 1, upper.min() < 0
        self.brain_ = plotting.plot_connectome(
            upper + upper.T,
            coords,
            node_color=np.where(is_hub, hub_colour, "#888888").tolist(),
            node_size=np.where(is_hub, 70, 8),
            edge_cmap="RdBu_r" if signed else "Reds",
            edge_vmin=-limit if signed else 0,
            edge_vmax=limit,
            colorbar=bool(len(np.unique(upper)) > 2),
            figure=ax.figure,
            axes=ax,
        )
        if self.hubs:
            label = f"Hubs: {shortlist(map(literal, self.hubs))}"
            marker = Line2D([], [], marker="o", linestyle="", color=hub_colour, label=label)
            ax.legend(handles=[marker], loc="lower left", frameon=False, fontsize="small")


@dataclass(eq=False)
class RegionValuesDisplay(Display):
    """One value for each region of an atlas, on slices. nilearn's figure is kept as ``brain_``.

    Parameters
    ----------
    image : Nifti1Image
        The atlas, with each region filled with its value.
    bg_img : image, default=None
        The anatomy behind it. By default it is the MNI template.

    Examples
    --------
    >>> from skneuro.datasets import make_cohort
    >>> from skneuro.plotting import RegionValuesDisplay
    >>> truth = make_cohort(2, images="t1", voxel_size=20, return_truth=True, random_state=0)[2]
    >>> display = RegionValuesDisplay.from_values({3: 0.5, 7: 2.0}, truth.labels_img)
    >>> float(display.image.get_fdata().max())
    2.0
    """

    image: Any
    bg_img: Any = None

    @classmethod
    def from_values(
        cls,
        values: Any,
        labels_img: Any,
        *,
        regions: Any = None,
        bg_img: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """Fill an atlas with values.

        Parameters
        ----------
        values : Series, dict or array-like
            A value by region. An array follows the atlas's labels in ascending order.
        labels_img : image or path
            The atlas.
        regions : list or dict, default=None
            What the keys of ``values`` stand for: the regions' names in the order of
            the labels, such as ``Connectome.regions_``, or a name for each label. By
            default the keys are the labels themselves.
        bg_img : image, default=None
            The anatomy behind the atlas.
        ax : Axes, default=None
            Where to draw.
        """
        atlas = load_image(labels_img, ndim=3)
        where, labels = pd.factorize(_read_labels(atlas).ravel(), sort=True)
        by_label = _values_by_label(values, labels[labels != 0].tolist(), regions)
        filled = np.array([by_label.get(label, 0) for label in labels], np.float32)[where]
        image = nib.Nifti1Image(np.nan_to_num(filled).reshape(atlas.shape), atlas.affine)
        return cls(image, bg_img).plot(ax)

    @property
    def figsize(self) -> tuple[float, float]:
        """The size in inches that suits a row of slices."""
        return 9.0, 2.4

    def _draw(self, ax: Axes) -> None:
        from nilearn import plotting  # slow to import

        signed = self.image.get_fdata().min() < 0
        self.brain_ = plotting.plot_stat_map(
            self.image,
            display_mode="z",
            cut_coords=5,
            threshold=float(np.finfo(np.float32).tiny),
            cmap="RdBu_r" if signed else "YlOrRd",
            resampling_interpolation="nearest",
            figure=ax.figure,
            axes=ax,
            **({} if self.bg_img is None else {"bg_img": self.bg_img}),
        )


def region_centres(coords: Any) -> np.ndarray:
    """Return coordinates as given, or the centres of an atlas's labels in ascending order."""
    if not (is_image(coords) or is_path(coords)):
        return np.asarray(coords, float)
    atlas = load_image(coords, ndim=3)
    labels = _read_labels(atlas)
    voxels = pd.DataFrame(np.argwhere(labels)).groupby(labels[labels != 0]).mean()
    return nib.affines.apply_affine(atlas.affine, voxels.to_numpy())


def _read_labels(atlas: Any) -> np.ndarray:
    return np.nan_to_num(read_voxels(atlas)).round().astype(np.int32)


def _square(matrix: Any) -> pd.DataFrame:
    table = pd.DataFrame(matrix)
    if table.shape[0] != table.shape[1] or table.empty:
        raise ValueError(f"The matrix has shape {table.shape}. Give one of regions by regions.")
    return table


def _values_by_label(values: Any, labels: list[int], regions: Any) -> dict[int, float]:
    def in_order(what: str, items: Any) -> dict[int, Any]:
        if len(items) != len(labels):
            raise ValueError(f"There are {len(items)} {what} for the atlas's {len(labels)} labels.")
        return dict(zip(labels, items, strict=True))

    if not isinstance(values, Mapping | pd.Series):
        return in_order("values", values)
    if not isinstance(regions, Mapping):
        regions = in_order("regions", labels if regions is None else regions)
    label_of = {str(name): label for label, name in regions.items()}
    if unknown := [name for name in dict(values) if str(name) not in label_of]:
        raise ValueError(
            f"The atlas has no regions {shortlist(map(quote, unknown))}. Pass regions, to say "
            "which label each name stands for, and give the values of one view."
        )
    return {label_of[str(name)]: value for name, value in values.items()}
