"""Download public data into the folders that nilearn uses."""

import os
from pathlib import Path

import joblib
import requests
from tqdm import tqdm

from skneuro._base.cache import written_whole
from skneuro._base.messages import shortlist

N_CONNECTIONS = 4


def dataset_folder(name: str, data_dir: str | os.PathLike[str] | None) -> Path:
    """Return the first of nilearn's folders that has the dataset, or else the user's own."""
    from nilearn.datasets import get_data_dirs

    folders = [Path(root, name).expanduser().absolute() for root in get_data_dirs(data_dir)]
    existing = [folder for folder in folders if folder.is_dir()]
    shared = os.environ.get("NILEARN_SHARED_DATA") if data_dir is None else None
    return existing[0] if existing else folders[len(shared.split(os.pathsep)) if shared else 0]


def download_missing(sources: dict[Path, str], verbose: int) -> None:
    """Fetch each URL whose file is absent. A file appears only once it is whole."""
    missing = {path: url for path, url in sources.items() if not path.is_file()}
    if not missing:
        return
    results = joblib.Parallel(N_CONNECTIONS, backend="threading", return_as="generator")(
        joblib.delayed(_download)(url, path) for path, url in missing.items()
    )
    progress = tqdm(results, "Downloading", len(missing), unit="file", disable=not verbose)
    if absent := [url for url in progress if url]:
        raise FileNotFoundError(
            f"The server lacks {len(absent)} of the files: {shortlist(absent, 5)}. The rest are "
            "kept. Leave those subjects out with a filter, or choose another derivative."
        )


def _download(url: str, path: Path) -> str | None:
    """Return the URL if the server has no such file."""
    try:
        with requests.get(url, stream=True, timeout=60) as response:
            if response.status_code == requests.codes.not_found:
                return url
            response.raise_for_status()
            with written_whole(path) as partial, partial.open("wb") as file:
                file.writelines(response.iter_content(2**20))
    except requests.RequestException as error:
        raise OSError(
            f"Could not download {url} ({error}). Check the connection and call again: finished "
            "files are kept."
        ) from error
    return None
