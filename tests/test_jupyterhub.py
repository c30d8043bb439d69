"""The JupyterHub example, in a real hub that is used through its pages, as a browser uses it."""

import html
import json
import re
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager

import pytest
import yaml

from dev.process import Process, free_port, wait_for
from dev.programs import ROOT
from dev.webhook_server import WebhookServer
from tests.clients import client_python
from tests.manual import code_blocks

PAGE = ROOT / "docs/platform/jupyterhub.md"
EXAMPLE = ROOT / "examples/jupyterhub"
VERSIONS = {"jupyterhub": "6.1.1", "jupyterhub-kubespawner": "7.1.0"}
# What a deployment adds to the example. The tests call the hub's own port, so its proxy only remembers routes.
SETTINGS = """
import os
from jupyterhub.proxy import Proxy

class NoProxy(Proxy):
    should_start = False
    routes = {{}}
    async def add_route(self, routespec, target, data):
        self.routes[routespec] = dict(routespec=routespec, target=target, data=data)
    async def delete_route(self, routespec):
        self.routes.pop(routespec, None)
    async def get_all_routes(self):
        return self.routes

load_subconfig({example!r})
c.JupyterHub.proxy_class = NoProxy
c.JupyterHub.hub_bind_url = c.JupyterHub.bind_url = {url!r}
c.JupyterHub.db_url = "sqlite://"
c.JupyterHub.cookie_secret = os.urandom(32)
c.JupyterHub.authenticator_class = "dummy"
c.Authenticator.allow_all = True
c.JupyterHub.cleanup_servers = False
c.KubeSpawner.namespace = "jupyterhub"
c.JupyterHub.tornado_settings = dict(slow_spawn_timeout=0)  # show the progress bar at once
"""


class Browser:
    """One user, who is logged in to the hub."""

    def __init__(self, url, user):
        self.url, self.user = url, user
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        self.submit("/hub/login?next=/hub/home", {"username": user, "password": "any"})

    def open(self, path, data=None):
        try:
            with self.opener.open(self.url + path, data, timeout=60) as response:
                return response.read().decode()
        except urllib.error.HTTPError as error:
            return error.read().decode()

    def token(self, path):
        return re.search(r'xsrf_token: "([^"]+)"', self.open(path))[1]

    def submit(self, path, fields):
        return self.open(path, urllib.parse.urlencode({"_xsrf": self.token(path), **fields}).encode())

    def start(self, card=None, count=None):
        """Submits the form that starts a server, and returns the page that follows."""
        gpu = {"profile": "gpu", "profile-option-gpu--card": card, "profile-option-gpu--count": count}
        return self.submit("/hub/spawn", gpu if card else {"profile": "cpu"})

    def last_progress(self):
        """Returns the event with which the progress bar ends."""
        events = self.open(f"/hub/api/users/{self.user}/server/progress?_xsrf={self.token('/hub/home')}")
        return json.loads(re.findall(r"(?m)^data: (.*)", events)[-1])


@pytest.fixture(scope="module")
def cluster(module_plane):
    policy = ("--policy", EXAMPLE / "policy.yaml")
    module_plane.add_nodes(*yaml.safe_load((ROOT / "examples/fleet.yaml").read_text())["items"])
    module_plane.kubectl("create", "namespace", "jupyterhub")
    with WebhookServer("--kubeconfig", module_plane.kubeconfig, *policy) as server:
        server.register(module_plane, *policy)
        yield module_plane


@contextmanager
def running_hub(cluster, folder, more=""):
    """Yields the URL of a hub that has the example's settings, and then those in `more`."""
    python = client_python("jupyterhub", *(f"{name}=={version}" for name, version in VERSIONS.items()))
    url, config = f"http://127.0.0.1:{free_port()}", folder / "config.py"
    config.write_text(SETTINGS.format(example=str(EXAMPLE / "jupyterhub_config.py"), url=url) + more)
    command = [python, "-m", "jupyterhub", "-f", config]
    process = Process(command, folder / "hub.log", {"KUBECONFIG": str(cluster.kubeconfig)})
    try:
        process.wait_until(lambda: "JupyterHub is now running" in process.log.read_text(), "the hub to start")
        yield url
    finally:
        process.stop()


@pytest.fixture(scope="module")
def hub(cluster, tmp_path_factory):
    with running_hub(cluster, tmp_path_factory.mktemp("hub")) as url:
        yield url


def bound_node(cluster, user):
    cluster.kubectl("wait", "--for=create", f"pod/jupyter-{user}", "--namespace=jupyterhub", "--timeout=60s")
    return cluster.bound_node(f"jupyter-{user}", "jupyterhub")


def shown_refusal():
    return " ".join(code_blocks(PAGE, "text")[0].split())


def assert_shows_refusal(page):
    assert shown_refusal() in html.unescape(page)
    assert "&lt;gpu@example.com&gt;" in page
    assert "<gpu@" not in page


@pytest.mark.clients
@pytest.mark.parametrize(("card", "count", "node"), [("l4", "2", "l4-1"), ("a100", "4", "a100-")])
def test_a_server_lands_on_the_card_that_its_user_chose(cluster, hub, card, count, node):
    Browser(hub, card).start(card, count)
    assert bound_node(cluster, card).startswith(node)
    pod = cluster.api.call("GET", f"/api/v1/namespaces/jupyterhub/pods/jupyter-{card}")
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": count}


@pytest.mark.clients
def test_the_progress_bar_and_the_failure_page_show_the_refusal_as_text(hub):
    browser = Browser(hub, "student")
    browser.start("l4", "4")
    event = browser.last_progress()
    assert event["message"] == f"Spawn failed: {shown_refusal()}"
    assert "html_message" not in event  # which the page would not escape
    assert_shows_refusal(browser.open("/hub/spawn-pending/student"))


@pytest.mark.clients
def test_a_refused_user_can_choose_again(cluster, hub):
    browser = Browser(hub, "again")
    browser.start("h100", "1")
    assert "[forbidden-model]" in browser.last_progress()["message"]
    browser.start()
    assert bound_node(cluster, "again") == "cpu-1"


@pytest.mark.clients
def test_a_hub_that_waits_for_the_server_shows_the_refusal_too_and_keeps_running(cluster, tmp_path):
    settings = "c.JupyterHub.tornado_settings = {}\nc.Spawner.consecutive_failure_limit = 1"
    with running_hub(cluster, tmp_path, settings) as url:
        browser = Browser(url, "student")
        page = browser.start("l4", "4")
        # A refusal that comes within a second is shown above the form. A slower one follows the progress bar.
        if "progress-bar" in page:
            browser.last_progress()
            page = browser.open("/hub/spawn-pending/student")
    assert_shows_refusal(page)
    assert "Aborting due to" not in (tmp_path / "hub.log").read_text()


@pytest.mark.clients
@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        pytest.param("c.JupyterHub.spawner_class = 'kubespawner.KubeSpawner'", "[never-fits]", id="no recipe"),
        pytest.param("c.KubeSpawner.priority_class_name = 'missing'", "no PriorityClass", id="not our refusal"),
    ],
)
def test_any_other_error_is_raw_and_stops_the_hub(cluster, tmp_path, setting, cause):
    with running_hub(cluster, tmp_path, f"{setting}\nc.Spawner.consecutive_failure_limit = 2") as url:
        first, second = Browser(url, "first"), Browser(url, "second")
        first.start("l4", "4")
        message = first.last_progress()["message"]
        assert cause in message
        assert "HTTP response headers" in message
        second.start("l4", "4")
        wait_for(lambda: "Aborting due to" in (tmp_path / "hub.log").read_text(), "the hub to give up")


def test_the_manual_shows_the_example():
    form, spawner = code_blocks(PAGE, "python")
    config = (EXAMPLE / "jupyterhub_config.py").read_text()
    assert form in config
    assert all(part in config for part in spawner.split("\n\n\n"))
    assert code_blocks(PAGE, "yaml") == [(EXAMPLE / "policy.yaml").read_text()]
    assert all(f"`{name}` {version}" in PAGE.read_text() for name, version in VERSIONS.items())
