"""Readings in Prometheus's text format."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, PROCESS_COLLECTOR, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from roadstead.readings import Histogram, Reading

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4


@dataclass
class _Collected:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def expose(readings: Iterable[Reading]) -> bytes:
    return generate_latest(_Collected([*map(_family, readings), *PROCESS_COLLECTOR.collect()]))


def _family(reading: Reading) -> Metric:
    if reading.kind == "histogram":
        histograms = HistogramMetricFamily(reading.name, reading.help, labels=reading.labels)
        for labels, histogram in reading.values.items():
            assert isinstance(histogram, Histogram)
            bounds = [*map(floatToGoString, histogram.bounds), "+Inf"]
            buckets = list(zip(bounds, accumulate(histogram.counts), strict=True))
            histograms.add_metric(labels, buckets, histogram.total)
        return histograms
    kind = GaugeMetricFamily if reading.kind == "gauge" else CounterMetricFamily
    family = kind(reading.name, reading.help, labels=reading.labels)
    for labels, value in reading.values.items():
        assert not isinstance(value, Histogram)
        family.add_metric(labels, value)
    return family
