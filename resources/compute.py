"""The compute pool as a Dagster resource."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import dagster as dg

from panelgrove.cache.location import Location
from panelgrove.cache.pool import Pool


def pool_resource(location: Location) -> dg.ResourceDefinition:
    @dg.resource(description="The study's threads, or its Dask cluster.")
    @contextmanager
    def pool() -> Iterator[Pool]:
        with closing(Pool(location.load().compute)) as opened:
            yield opened

    return pool
