"""Readings in Prometheus's text format."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, PROCESS_COLLECTOR, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from roadstead.samples import Histogram, Sample

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4


@dataclass
class _Collected:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def expose(samples: Iterable[Sample]) -> bytes:
    return generate_latest(_Collected([*map(_family, samples), *PROCESS_COLLECTOR.collect()]))


def _family(sample: Sample) -> Metric:
    if sample.kind == "histogram":
        histograms = HistogramMetricFamily(sample.name, sample.help, labels=sample.labels)
        for labels, histogram in sample.values.items():
            assert isinstance(histogram, Histogram)
            bounds = [*map(floatToGoString, histogram.bounds), "+Inf"]
            buckets = list(zip(bounds, accumulate(histogram.counts), strict=True))
            histograms.add_metric(labels, buckets, histogram.total)
        return histograms
    kind = GaugeMetricFamily if sample.kind == "gauge" else CounterMetricFamily
    family = kind(sample.name, sample.help, labels=sample.labels)
    for labels, value in sample.values.items():
        assert not isinstance(value, Histogram)
        family.add_metric(labels, value)
    return family
