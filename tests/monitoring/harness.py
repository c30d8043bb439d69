"""A real Prometheus with the shipped rules, and what it scrapes."""

import contextlib
import http.server
import json
import threading
import time
import urllib.parse
import urllib.request

import yaml

from dev.process import Process, free_port, wait_for
from dev.programs import ROOT, program
from dev.webhook_server import WebhookServer

MONITORING = ROOT / "deploy/monitoring"
GROUPS = yaml.safe_load((MONITORING / "prometheusrule.yaml").read_text())["spec"]["groups"]
ALERTS = [rule["alert"] for group in GROUPS for rule in group["rules"] if "alert" in rule]


class Sample:
    """Serves `text` as a metrics page."""

    def __init__(self, text):
        self.text = text
        sample = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(sample.text.encode())

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def job(name, *ports, honor_labels=False, **labels):
    targets = [f"127.0.0.1:{port}" for port in ports]
    return {"job_name": name, "honor_labels": honor_labels, "static_configs": [{"targets": targets, "labels": labels}]}


@contextlib.contextmanager
def replicas(*flags_of_each):
    servers = [WebhookServer(*flags) for flags in flags_of_each]
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(server) for server in servers]


class Prometheus:
    def __init__(self, folder, *jobs):
        self._folder, self._port = folder, free_port()
        self._targets = sum(len(job["static_configs"][0]["targets"]) for job in jobs)
        # The rules as shipped, to show that they load, and without `for`, so that no test waits for minutes.
        at_once = [
            {"name": group["name"], "rules": [{k: v for k, v in rule.items() if k != "for"} for rule in group["rules"]]}
            for group in GROUPS
        ]
        (folder / "at-once.yaml").write_text(yaml.safe_dump({"groups": at_once}))
        (folder / "shipped.yaml").write_text(yaml.safe_dump({"groups": [g | {"interval": "1y"} for g in GROUPS]}))
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "250ms"},
            "rule_files": ["at-once.yaml", "shipped.yaml"],
            "scrape_configs": list(jobs),
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    def __enter__(self):
        command = [program("prometheus"), f"--web.listen-address=127.0.0.1:{self._port}"]
        self._process = Process(command, self._folder / "prometheus.log")
        try:
            self._process.wait_until(self._scrapes_everything, "Prometheus to scrape every target")
        except BaseException:
            self._process.stop()
            raise
        return self

    def __exit__(self, *_):
        self._process.stop()

    def _scrapes_everything(self):
        with contextlib.suppress(OSError):
            return self.values("sum(up)") == {"": self._targets}
        return False

    def api(self, path, **parameters):
        url = f"http://127.0.0.1:{self._port}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as response:
            return json.load(response)["data"]

    def values(self, query):
        """Each series is keyed by its label values, in the order of the labels' names."""
        found = self.api("query", query=query)["result"]
        values = {label_values(series["metric"]): float(series["value"][1]) for series in found}
        assert len(values) == len(found)
        return values

    def rules(self):
        groups = self.api("rules")["groups"]
        return [rule for group in groups if group["file"].endswith("at-once.yaml") for rule in group["rules"]]

    def wait_for_scrapes(self):
        """Until every target has been scraped again, and the rules have seen it."""
        for query in ("min(timestamp(up))", "min(timestamp(gpu_policy:device:info))"):
            newer = f"{query} > {time.time()} or absent({query})"
            wait_for(lambda newer=newer: self.values(newer), "new samples")


def label_values(labels):
    return " ".join(labels[name] for name in sorted(labels, key=str.lower))


def assert_becomes(read, expect):
    """Samples take a moment to arrive, and one slow scrape makes a target vanish for a moment."""
    deadline = time.monotonic() + 45
    while (actual := read()) != (expected := expect()) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert actual == expected
