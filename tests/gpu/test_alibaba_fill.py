"""The figures to beat are those of Fragmentation Gradient Descent (Weng et al., USENIX ATC 2023)."""

from statistics import mean

import pytest

from tests.gpu.fill import CONVERTER, fill

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(3600),
    pytest.mark.skipif(CONVERTER is None, reason="the Alibaba trace is not beside this checkout"),
]


@pytest.mark.parametrize("seeds", [range(42, 52), range(1000, 1010)], ids=["tuned", "unseen"])
@pytest.mark.parametrize(("pods", "least_percent"), [("default", 95.4), ("gpuspec33", 94.55)])
def test_it_allocates_more_than_the_published_record(pods, least_percent, seeds):
    runs = [fill(pods, seed, "gpu") for seed in seeds]
    assert [fault for run in runs for fault in run.faults] == []
    assert mean(run.percent for run in runs) >= least_percent
