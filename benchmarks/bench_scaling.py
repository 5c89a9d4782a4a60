"""Ten times the cohort.

One `fit` in a new process, on two cores, from simulated series in memory (116 regions, about 170
volumes, 20 sites). The time is that of `fit`; the memory is the whole process's, with its series,
which take 0.7 GB or more at 8,710 subjects. Extraction grows with the cohort. Kernels, and the
edges of a site graph, grow with its square, so the ratio to the smaller cohort should lie between
0.1x and 0.01x.
"""

from benchmarks.harness import Row, in_new_process

FIT = """
import time
from skneuro import pipelines
from skneuro.datasets import make_cohort
X, y = make_cohort({n}, n_regions=116, n_sites=20, effect_size=0.5, random_state=0)
model = pipelines.{call}
model.fit(X.iloc[:60], y.iloc[:60])  # imports and compiles
start = time.perf_counter()
model.fit(X, y)
print(time.perf_counter() - start)
"""
CALLS = [
    "make_classifier('series', phenotypes=['age', 'sex'], n_jobs=2)",
    "make_connectome_mkl('series', n_jobs=2)",
    "make_multibranch_gcn('series', n_jobs=2)",
]


def run():
    for call in CALLS:
        name = f"`{call.partition('(')[0]}`"
        _, peak_gb, small = in_new_process(FIT.format(n=871, call=call))
        yield Row(f"{name}, 871 subjects", float(small), peak_gb=peak_gb)
        _, peak_gb, large = in_new_process(FIT.format(n=8710, call=call))
        yield Row(f"{name}, 8,710 subjects", float(large), "871", float(small), "12 GB", peak_gb)
