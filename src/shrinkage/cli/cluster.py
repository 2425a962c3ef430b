"""`--cluster`: while a Dask client is open, the library reads files on its workers."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from shrinkage.errors import SettingError

CONNECT_SECONDS = 10.0


@contextmanager
def on_cluster(where: str | None) -> Iterator[None]:
    if where is None:
        yield
        return
    try:
        from distributed import Client, KilledWorker, LocalCluster
    except ImportError:
        raise SettingError("--cluster needs Dask: pip install 'shrinkage[dask]'.") from None
    if where != "local" and ":" not in where:
        raise SettingError(f"--cluster takes 'local' or an address like HOST:8786, not {where!r}.")
    with ExitStack() as stack:
        # Dask logs a traceback for each task that fails, and the failure is reported here anyway.
        stack.callback(logging.disable, logging.NOTSET)
        logging.disable(logging.CRITICAL)
        cluster = where
        if where == "local":
            cluster = stack.enter_context(
                LocalCluster(
                    host="127.0.0.1", dashboard_address=None, silence_logs=logging.CRITICAL
                )
            )
        try:
            stack.enter_context(Client(cluster, timeout=CONNECT_SECONDS))
        except (OSError, ValueError):
            raise SettingError(f"No Dask scheduler answers at {where}.") from None
        try:
            yield
        except KilledWorker:
            raise SettingError(
                "The cluster's workers died on one part of the data. Give them more memory."
            ) from None
