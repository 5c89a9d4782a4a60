import numpy as np
import pandas as pd

COVARIATES = ["site", "age", "sex"]


def multisite(seed=0, n=90, n_features=30, n_sites=3):
    """Features with site, age and sex effects, and those three columns."""
    rng = np.random.default_rng(seed)
    site = rng.permutation(np.arange(n) % n_sites)
    age = np.round(rng.uniform(20, 60, n) + 5 * site)
    male = rng.integers(2, size=n)
    noise = rng.normal(size=(n, n_features)) * rng.uniform(0.5, 2, (n_sites, n_features))[site]
    values = 10 + noise + rng.normal(size=(n_sites, n_features))[site]
    values += np.outer(age, rng.normal(0, 0.05, n_features)) + np.outer(male, np.ones(n_features))
    X = pd.DataFrame(values).add_prefix("f").rename(index="sub-{:02d}".format)
    return X.assign(site=[f"S{s}" for s in site], age=age, sex=np.where(male, "M", "F"))


def features(X):
    return X.drop(columns=COVARIATES).to_numpy()
