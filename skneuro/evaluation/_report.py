"""An evaluation as one self-contained page."""

import base64
import io
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from skneuro import inspection, plotting
from skneuro._base.cache import written_whole
from skneuro._base.messages import shortlist
from skneuro.inspection._tracing import split_names
from skneuro.plotting._brain import region_centres

from ._diagram import diagram, seeds
from ._findings import CHECKS
from ._scoring import METRICS

if TYPE_CHECKING:
    from ._result import Evaluation

_DPI = 192  # twice a CSS pixel
_N_LISTED, _N_DRAWN = 12, 50
_HEADINGS = {
    "model_a": "Model A",
    "model_b": "Model B",
    "auc": "AUC",
    "f1": "F1",
    "pvalue": "p",
    "pvalue_holm": "p (Holm)",
}


def write_report(result: "Evaluation", path: Path, title: str, note: str, coords: Any) -> Path:
    """Fill in the template. Jinja escapes all text, and figures are pictures."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": _cell, "heading": _heading}
    coords = None if coords is None else region_centres(coords)
    page = environment.get_template("report.html").render(
        result=result,
        title=title,
        note=note,
        metrics=["auc", *METRICS[:-1]],
        check_titles=CHECKS,
        figures=_score_figures(result),
        models={name: _describe_model(result, name, coords) for name in result.models},
    )
    with written_whole(path) as partial:
        partial.write_text(page, encoding="utf-8")
    return path


def _score_figures(result: "Evaluation") -> dict[str, Any]:
    displays: dict[str, Any] = {"roc": plotting.RocCurvesDisplay}
    if not result.calibration.empty:
        displays["calibration"] = plotting.CalibrationCurvesDisplay
    if len(result.site_scores) > len(result.models):
        displays["sites"] = plotting.SiteScoresDisplay
    return {name: _picture(display.from_evaluation, result) for name, display in displays.items()}


def _describe_model(result: "Evaluation", name: str, coords: Any) -> dict[str, Any]:
    parts = {
        "diagram": diagram(result.models[name]),
        "seeds": seeds(result.models[name]),
        "seconds": result.fold_scores.xs(name)["fit_time"].mean(),
        "confusion": _picture(plotting.ConfusionDisplay.from_evaluation, result, name),
        "parameters": {
            parameter: shortlist(f"{value} ({n})" for value, n in values.value_counts().items())
            for parameter, chosen in result.parameters.loc[name].items()
            if len(values := chosen.dropna().map(_setting))
        },
    }
    if not result.estimators[name]:
        return parts
    weights = inspection.view_weights(result, name)
    if weights.shape[1] > 1:
        parts["weights"] = weights.agg(["mean", "min", "max"]).T.reset_index()
    parts["training"] = {
        network: _picture(plotting.TrainingCurvesDisplay(history).plot)
        for network, history in inspection.training_history(result, name).groupby("network")
    }
    return parts | _describe_features(result, name, coords)


def _describe_features(result: "Evaluation", name: str, coords: Any) -> dict[str, Any]:
    try:
        features = inspection.feature_importance(result, name)
    except (ValueError, AttributeError) as error:  # not every estimator names its columns
        return {"untraced": str(error)}
    selects, weighs = (features["frequency"] < 1).any(), features["importance"].notna().any()
    if not (selects or weighs):
        return {}
    listed = features.head(_N_LISTED).drop(columns="view").dropna(axis=1, how="all")
    parts: dict[str, Any] = {"features": listed.reset_index()}
    if split_names(features.index)["source"].notna().any():
        edges = inspection.consensus_connections(result, name)
        parts["connections"] = _describe_edges(edges, bool(selects), coords) if len(edges) else {}
    return parts


def _describe_edges(edges: pd.DataFrame, selects: bool, coords: Any) -> dict[str, Any]:
    # Views of different atlases cannot share a figure: take those like the top edge's.
    regions, views = edges.attrs["regions"], list(edges["view"].unique())
    views = [view for view in views if regions.get(view) == regions.get(views[0])]
    edges = edges[edges["view"].isin(views)]
    values = "coefficient" if edges["coefficient"].notna().all() else "frequency"
    matrix = _picture(plotting.ConnectomeMatrixDisplay.from_connections, edges, values)
    parts: dict[str, Any] = {"views": views, "matrix": matrix}
    hubs = inspection.hubs(edges)["degree"]
    if selects:
        parts |= {"count": len(edges), "hubs": hubs}
    if coords is not None:
        leading = inspection.connection_matrix(edges.head(_N_DRAWN), values)
        if len(leading) == len(coords):
            marked = list(hubs.index) if selects else []
            brain = plotting.GlassBrainDisplay(leading, coords, marked)
            parts["brain"] = _picture(brain.plot)
        else:
            parts["misfit"] = f"coords has {len(coords)} regions, and this model {len(leading)}"
    return parts


def _picture(draw: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    """Draw a display outside pyplot, and return its address and its width in CSS pixels."""
    figure = Figure()
    display = draw(*arguments, ax=figure.subplots())
    figure.set_size_inches(display.figsize)
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=_DPI, bbox_inches="tight", metadata={"Software": None})
    encoded = base64.b64encode(file.getvalue()).decode()
    return {"src": f"data:image/png;base64,{encoded}", "width": Image.open(file).width // 2}


def _setting(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _cell(value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    if pd.isna(value):
        return "n/a"
    return f"{value:.1e}" if 0 < abs(float(value)) < 5e-4 else f"{value:.3f}"


def _heading(name: str) -> str:
    return _HEADINGS.get(name, name.replace("_", " ").capitalize())
