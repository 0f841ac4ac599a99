"""An OTLP/HTTP receiver that keeps what it is sent."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

TRACES_PATH = "/v1/traces"
PROMETHEUS_PATH = "/api/v1/otlp/v1/metrics"


def attributes(item):
    return {attribute.key: attribute.value.string_value for attribute in item.attributes}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.path, self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received = []

    def requests(self, path, message):
        return [message.FromString(body) for sent_to, body in self.received if sent_to == path]

    def spans(self):
        """Each span, with the name of its service."""
        return [
            (attributes(group.resource)["service.name"], span)
            for request in self.requests(TRACES_PATH, ExportTraceServiceRequest)
            for group in request.resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]

    def points(self):
        """Each data point, under the name that Prometheus's OTLP receiver gives it."""
        found = []
        for request in self.requests(PROMETHEUS_PATH, ExportMetricsServiceRequest):
            scopes = (scope for group in request.resource_metrics for scope in group.scope_metrics)
            for metric in (metric for scope in scopes for metric in scope.metrics):
                kind = metric.WhichOneof("data")
                unit = {"s": "_seconds", "": ""}[metric.unit]
                name = metric.name.replace(".", "_") + unit + {"sum": "_total", "histogram": "_bucket"}.get(kind, "")
                found += [(name, point) for point in getattr(metric, kind).data_points]
        return found

    def series(self):
        return [(name, attributes(point)) for name, point in self.points()]

    def latest(self, name, **labels):
        """The last value of a series of whole numbers, or None."""
        values = (point.as_int for own, point in reversed(self.points()) if (own, attributes(point)) == (name, labels))
        return next(values, None)


@contextmanager
def running_receiver():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()
