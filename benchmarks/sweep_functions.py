"""Readers, metrics, inspection and plots.

ABIDE's table, the FreeSurfer files and the 1 mm images are real, and the rest is simulated. The
evaluation that is inspected has 10 folds of 120 subjects with 316 regions, or 49,770 edges. Plots
are timed up to a saved PNG. nilearn fetches a tenth of ABIDE, and is scaled up.
"""

import functools
import io
import json
import shutil
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from nilearn import plotting as nilearn_plotting
from nilearn.datasets import fetch_abide_pcp
from scipy import stats
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from sklearn.manifold import TSNE
from sklearn.metrics import f1_score, recall_score, roc_auc_score

from benchmarks.harness import Limit, Peer, Race, real_data
from benchmarks.inputs import afresh, feature_table, series_cohort, single_thread
from skneuro import (
    Connectome,
    NeighborsGraph,
    StackedAutoencoder,
    datasets,
    evaluate,
    inspection,
    metrics,
    plotting,
)
from skneuro.pipelines import make_classifier

SPACE = "space-MNI152NLin2009cAsym"
FIXED = "A fixed cost of about a millisecond"
AS_TEXT = "Each cell is read as text first, so that nothing is silently misread"


def spreadsheet(folder, n_subjects):
    features, people, y = feature_table(n_subjects, 200)
    table = people.assign(diagnosis=y).join(features.round(3)).rename_axis("subject")
    table.to_csv(folder / "subjects.csv")
    for subject in table.index:
        (folder / f"sub-{subject}.1D").touch()
    files = {"series": "sub-{id}.1D"}

    def plain():
        return pd.read_csv(folder / "subjects.csv"), list(folder.glob("sub-*.1D"))

    work = f"`read_cohort`, {n_subjects:,} x 200, with files"
    yield Race(
        work,
        afresh(lambda: datasets.read_cohort(folder / "subjects.csv", "diagnosis", files=files)),
        Limit("`read_csv` and `glob`", plain),
        AS_TEXT,
    )


def bids(folder, n_subjects):
    subjects = pd.Index([f"sub-{number}" for number in range(n_subjects)], name="participant_id")
    pd.DataFrame({"group": 1}, subjects).to_csv(folder / "participants.tsv", sep="\t")
    ends = ["preproc_bold.nii.gz", "preproc_bold.json", "brain_mask.nii.gz"]
    for subject in subjects:
        func = folder / "derivatives/fmriprep" / subject / "func"
        func.mkdir(parents=True)
        for end in [*(f"{SPACE}_desc-{end}" for end in ends), "desc-confounds_timeseries.tsv"]:
            (func / f"{subject}_task-rest_{end}").write_text('{"RepetitionTime": 2}')

    def plain():
        files = folder.glob("derivatives/*/sub-*/func/*")
        return [json.loads(path.read_text()) for path in files if path.suffix == ".json"]

    limit = Limit("`glob` and the sidecars", plain)
    yield Race(
        f"`read_bids`, {n_subjects:,} subjects",
        afresh(lambda: datasets.read_bids(folder, "group")),
        limit,
        "Every name is parsed, and every run checked for other sidecars",
    )


def freesurfer(folder):
    for number in range(300):
        shutil.copytree(real_data() / "radiomics/freesurfer_bert/stats", folder / f"{number}/stats")

    def split():
        return [[line.split() for line in f.read_text().splitlines()] for f in folder.glob("*/*/*")]

    yield Race(
        "`read_freesurfer`, 300 subjects",
        lambda: datasets.read_freesurfer(folder),
        Limit("splitting the lines", split),
    )
    tables = real_data() / "abide/freesurfer"
    limit = Limit("`read_csv`", lambda: [pd.read_csv(f, sep="\t") for f in tables.glob("*.tsv")])
    yield Race(
        "`read_freesurfer_tables`, ABIDE's 14",
        afresh(lambda: datasets.read_freesurfer_tables(tables)),
        limit,
        AS_TEXT,
    )


def cohorts():
    settings = {"derivatives": ["rois_cc200"], "band_pass_filtering": True, "verbose": 0}
    peer = Peer(
        "nilearn, which also parses", lambda: fetch_abide_pcp(n_subjects=87, **settings), 10
    )
    yield Race("`fetch_abide`, once downloaded", datasets.fetch_abide, peer)
    rng = np.random.default_rng(0)
    limit = Limit("its random numbers", lambda: rng.standard_normal((1000, 170, 45)))
    yield Race(
        "`make_cohort`, 1,000 x 39 regions",
        lambda: datasets.make_cohort(1000, n_regions=39, random_state=0),
        limit,
        "Each subject is filtered and mixed on its own",
    )
    limit = Limit("its random numbers", lambda: rng.standard_normal((2, 300, 64, 64)))
    yield Race(
        "`make_slice_cohort`, 100 people",
        datasets.make_slice_cohort,
        limit,
        "Each slice is some thirty passes of geometry, and three images",
    )


def scores():
    rng = np.random.default_rng(0)
    y, guesses = rng.integers(2, size=(2, 10_000))
    first, second = rng.random((2, 10_000))
    recall = Peer("`recall_score`", lambda: recall_score(y, guesses))
    for measure in (metrics.sensitivity, metrics.specificity):
        run = functools.partial(measure, y, guesses)
        cause = "0.7 ms is scikit-learn's check of the labels"
        yield Race(f"`{measure.__name__}`, 10,000 subjects", run, recall, cause)
    aucs = Limit("the two AUCs", lambda: (roc_auc_score(y, first), roc_auc_score(y, second)))
    yield Race(
        "`delong_test`, 10,000 subjects", lambda: metrics.delong_test(y, first, second), aucs
    )
    folds = first[:30], second[:30]
    plain = Limit("`ttest_rel`", lambda: stats.ttest_rel(*folds))
    yield Race("`corrected_ttest`, 30 folds", lambda: metrics.corrected_ttest(*folds, 9, 1), plain)

    truth = nib.load(real_data() / "multicontrast/patient07_T1.nii.gz").get_fdata()
    pair, span = (truth, np.roll(truth, 1, axis=0)), np.ptp(truth)
    limit = Limit("scikit-image", lambda: peak_signal_noise_ratio(*pair, data_range=span))
    yield Race(
        "`psnr`, 1 mm",
        lambda: metrics.psnr(*pair),
        limit,
        "It also finds the range, and leaves out NaN",
    )
    limit = Limit("scikit-image", lambda: structural_similarity(*pair, data_range=span))
    yield Race("`ssim`, 1 mm", lambda: metrics.ssim(*pair), limit)
    atlas = np.asarray(nib.load(real_data() / "atlases/aal116_1mm.nii.gz").dataobj)
    moved = np.roll(atlas, 1, axis=0)
    peer = Peer("`f1_score`", lambda: f1_score(atlas.ravel(), moved.ravel(), average=None))
    yield Race("`dice`, 116 labels at 1 mm", lambda: metrics.dice(atlas, moved), peer)


def saved(draw, *arguments):
    def run():
        figure = Figure()
        draw(*arguments, ax=figure.subplots())
        figure.savefig(io.BytesIO(), format="png")

    return run


def pooled_weights(result):
    """Return the limit of tracing weights: their mean over the folds, by name."""
    svms = [model[-1] for model in result.estimators["MultiKernelSVMCV"]]

    def run():
        weights = [pd.Series(svm.coef_[0], svm.feature_names_in_) for svm in svms]
        return pd.concat(weights, axis=1).mean(axis=1).sort_values()

    return Limit("pandas' mean of `coef_`", run)


def results(folder):
    X, y = series_cohort(120, 316, 200)
    result = evaluate(make_classifier(), X, y)
    for function in (
        inspection.feature_importance,
        inspection.edge_importance,
        inspection.consensus_connections,
        inspection.region_importance,
    ):
        run = functools.partial(function, result)
        yield Race(
            f"`{function.__name__}`",
            run,
            pooled_weights(result),
            "Every name is parsed into its view and regions",
        )
    table = inspection.edge_importance(result)
    small = Limit("making a DataFrame", lambda: pd.DataFrame([{"series": 1.0}] * 10))
    pivot = Limit(
        "`pivot`", lambda: table.pivot(index="source", columns="target", values="frequency")
    )
    for function, argument, limit in [
        (inspection.view_weights, result, small),
        (inspection.training_history, result, small),
        (inspection.connection_matrix, table, pivot),
        (inspection.hubs, table, pivot),
    ]:
        yield Race(f"`{function.__name__}`", functools.partial(function, argument), limit, FIXED)
    edges = Limit("the edges", lambda: Connectome().fit_transform(X["series"]))
    yield Race(
        "`group_networks`", lambda: inspection.group_networks(Connectome(), X["series"], y), edges
    )

    line = saved(lambda ax: ax.plot([0, 1]))
    report = functools.partial(result.to_html, folder / "report.html")
    cause = "It also traces 49,770 edges, and draws at twice the resolution"
    yield Race(
        "`to_html`, with five figures", report, Limit("five plots of a line", line, 5), cause
    )
    yield from figures(result, table, Limit("a plot of a line", line))


def figures(result, connections, line):
    for display in (
        plotting.RocCurvesDisplay,
        plotting.CalibrationCurvesDisplay,
        plotting.ConfusionDisplay,
        plotting.SiteScoresDisplay,
    ):
        yield Race(f"`{display.__name__}`", saved(display.from_evaluation, result), line)
    features, people, _ = feature_table(1000, 40)
    network = StackedAutoencoder(2, max_epochs=5).fit(features)
    yield Race(
        "`TrainingCurvesDisplay`",
        saved(plotting.TrainingCurvesDisplay.from_estimator, network),
        line,
    )

    matrix = inspection.connection_matrix(connections.head(100)).to_numpy()
    limit = Limit("nilearn", saved(lambda ax: nilearn_plotting.plot_matrix(matrix, axes=ax)))
    yield Race(
        "`ConnectomeMatrixDisplay`",
        saved(plotting.ConnectomeMatrixDisplay.from_connections, connections),
        limit,
    )
    coords = np.random.default_rng(0).normal(0, 25, (316, 3))
    limit = Limit(
        "nilearn",
        saved(
            lambda ax: nilearn_plotting.plot_connectome(matrix, coords, figure=ax.figure, axes=ax)
        ),
    )
    yield Race(
        "`GlassBrainDisplay`",
        saved(plotting.GlassBrainDisplay.from_connections, connections, coords),
        limit,
    )
    atlas = real_data() / "atlases/aal116_1mm.nii.gz"
    limit = Limit(
        "nilearn",
        saved(
            lambda ax: nilearn_plotting.plot_stat_map(
                atlas, display_mode="z", cut_coords=5, figure=ax.figure, axes=ax
            )
        ),
    )
    yield Race(
        "`RegionValuesDisplay`, 1 mm",
        saved(plotting.RegionValuesDisplay.from_values, np.arange(116), atlas),
        limit,
    )
    limit = Limit("`TSNE`", lambda: TSNE(max_iter=500).fit_transform(features))
    draw = saved(
        plotting.PopulationGraphDisplay.from_estimator, NeighborsGraph(), features, people["site"]
    )
    yield Race("`PopulationGraphDisplay`, 1,000 subjects", draw, limit)


def in_a_folder(races, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        yield from races(Path(folder), *arguments)


def run():
    with single_thread():
        for n_subjects in (30, 10_000):
            yield from in_a_folder(spreadsheet, n_subjects)
            yield from in_a_folder(bids, n_subjects)
        yield from in_a_folder(freesurfer)
        yield from cohorts()
        yield from scores()
        yield from in_a_folder(results)
