"""Tables kept as a folder of files, in subfolders like year=2024.

PyArrow's datasets are imported only for these, since they import pandas.
"""

from collections.abc import Sequence
from pathlib import PurePath

import pyarrow as pa

from shrinkage.errors import FileError
from shrinkage.files.names import tidied
from shrinkage.messages import File

_PARQUET_ENDINGS = (".parquet", ".parq", ".pq", "")  # Hive and Athena give their files none


def files_in(folder: str) -> list[str]:
    """Its Parquet files at any depth, but for those like _metadata, which hold no rows."""
    import pyarrow.dataset as ds

    files = [PurePath(file) for file in ds.dataset(folder, schema=pa.schema([])).files]
    if not any(file.suffix.lower() in _PARQUET_ENDINGS for file in files):
        advice = (
            f" Name its files with a pattern like {_pattern(folder, files[0])!r}." if files else ""
        )
        raise FileError(File(folder), f" is a folder with no Parquet files.{advice}")
    return [str(file) for file in files if file.suffix.lower() in _PARQUET_ENDINGS]


def _pattern(folder: str, file: PurePath) -> str:
    depth = len(file.parts) - len(PurePath(folder).parts)
    return str(PurePath(folder, *["*"] * (depth - 1), f"*{file.suffix}"))


def folder_columns(labels: Sequence[str]) -> list[dict[str, str | None]]:
    """For each file, the values that its folders name. They stay text, so that 01 is not 1."""
    folders = (folder for label in labels for folder in PurePath(label).parent.parts)
    keys = dict.fromkeys(folder.partition("=")[0] for folder in folders if "=" in folder[1:])
    if not keys:
        return [{} for _ in labels]
    import pyarrow.dataset as ds

    partitioning = ds.HivePartitioning(pa.schema([(key, pa.string()) for key in keys]))
    found = (ds.get_partition_keys(partitioning.parse(PurePath(x).as_posix())) for x in labels)
    return [{tidied(key): values.get(key) for key in keys} for values in found]
