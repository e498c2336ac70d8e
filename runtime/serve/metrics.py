"""What /metrics reports."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 5, 10, 30, 60, 300)


class Metrics:
    """Each server has a registry of its own, so one process may run several."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "easygen_requests", "Requests, by how they ended.", ("kind", "outcome"), registry=registry
        )
        self.jobs = Gauge("easygen_jobs", "Videos and live sessions at work.", registry=registry)
        self.frames = Counter("easygen_frames", "Frames rendered and encoded.", registry=registry)
        self.first_frame = Histogram(
            "easygen_first_frame_seconds",
            "From the end of an upload to its first fragment.",
            buckets=_SECONDS,
            registry=registry,
        )
        self.late = Counter(
            "easygen_live_late_seconds", "Time that live sessions lost to slow generation.", registry=registry
        )
