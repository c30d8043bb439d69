"""A kubeconfig gets us where it gets kubectl, and as the same user."""

import json
import os
import subprocess
import time
from types import SimpleNamespace

import pytest

from dev.process import free_port
from dev.programs import program
from tests.builders import cli
from tests.cluster.between import bare_certificate, gateway, tunnel
from webhook.cluster.api import Api, ApiError
from webhook.cluster.transport import proxy_from_environment
from webhook.files.document import InputError

WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def plane(module_plane):
    return module_plane


@pytest.fixture
def kubeconfig(plane, tmp_path):
    def write(cluster=(), user=(), name="local"):
        config = json.loads(
            plane.kubeconfig.read_text().replace('"local"', f'"{name}"').replace('"admin"', f'"{name}"')
        )
        merged = config["clusters"][0]["cluster"] | dict(cluster)
        config["clusters"][0]["cluster"] = {key: value for key, value in merged.items() if value}
        config["users"][0]["user"].update(user)
        (tmp_path / name).write_text(json.dumps(config))
        return str(tmp_path / name)

    return write


@pytest.fixture
def front(plane, tmp_path):
    """A gateway whose certificate comes from an intermediate CA."""
    root = bare_certificate(tmp_path / "root.pem")
    intermediate = bare_certificate(tmp_path / "intermediate.pem", root)
    with gateway(plane, bare_certificate(tmp_path / "server.pem", intermediate, "localhost")) as server:
        server.authority, server.cluster = intermediate, reaching(server, intermediate)
        yield server


def reaching(server, authority):
    return {"server": f"https://localhost:{server.port}", "certificate-authority": str(authority.path)}


def we_are(files, seconds=30):
    return Api(files).call("POST", WHO_AM_I, REVIEW, seconds)["status"]["userInfo"]


def kubectl_is(files):
    """None if it fails."""
    done = subprocess.run(
        [program("kubectl"), "auth", "whoami", "--output=json", f"--cache-dir={files.split(os.pathsep)[0]}.cache"],
        env=os.environ | {"KUBECONFIG": files},
        capture_output=True,
        timeout=60,
    )
    return None if done.returncode else json.loads(done.stdout)["status"]["userInfo"]


def both_are(files):
    user = we_are(files)
    assert user == kubectl_is(files)
    return user


def test_a_ca_that_strict_checks_refuse_is_trusted(plane, kubeconfig, tmp_path, monkeypatch):
    monkeypatch.setattr("urllib3.util.ssl_.sys", SimpleNamespace(version_info=(3, 13)))  # its defaults, on any Python
    root = bare_certificate(tmp_path / "root.pem")
    with gateway(plane, bare_certificate(tmp_path / "server.pem", root, "localhost")) as server:
        assert both_are(kubeconfig(reaching(server, root)))["username"] == "admin"


def test_a_ca_need_not_be_a_root(front, kubeconfig):
    assert both_are(kubeconfig(front.cluster))["username"] == "admin"


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_another_ca_or_name_is_refused_unless_checks_are_off(front, kubeconfig):
    server = {"server": front.cluster["server"]}
    for cluster in (server, server | {"certificate-authority": None}, front.cluster | {"tls-server-name": "other"}):
        assert kubectl_is(kubeconfig(cluster)) is None
        with pytest.raises(ApiError, match="certificate verify failed"):
            we_are(kubeconfig(cluster))
    assert both_are(kubeconfig(server | {"certificate-authority": None, "insecure-skip-tls-verify": True}))


def test_a_rotated_ca_is_picked_up(front, kubeconfig):
    api = Api(kubeconfig({"server": front.cluster["server"]}))
    kubeconfig(front.cluster)
    with pytest.raises(ApiError, match="certificate verify failed"):
        api.call("POST", WHO_AM_I, REVIEW)
    assert api.call("POST", WHO_AM_I, REVIEW)["status"]


@pytest.mark.parametrize(
    ("refusals", "succeeds"),
    [
        ([(429, "0"), (503, "0")] * 5, True),
        ([(429, "0")] * 11, False),
        ([(429, None)], False),
        ([(429, "soon")], False),
        ([(409, "0")], False),
    ],
)
def test_a_busy_server_is_asked_again_if_it_says_when(front, kubeconfig, refusals, succeeds):
    files, front.refusals = kubeconfig(front.cluster), list(refusals)
    assert bool(kubectl_is(files)) == succeeds
    calls, front.refusals = len(front.seen), list(refusals)
    if succeeds:
        assert we_are(files)["username"] == "admin"
    else:
        with pytest.raises(ApiError, match=f"gave {refusals[-1][0]}: busy"):
            we_are(files)
    assert len(front.seen) == 2 * calls


def test_the_pause_is_kept_unless_the_caller_cannot_wait(front, kubeconfig):
    front.refusals, start = [(429, "1"), (429, "3600")], time.monotonic()
    with pytest.raises(ApiError, match="gave 429"):
        we_are(kubeconfig(front.cluster))
    assert len(front.seen) == 2
    assert time.monotonic() - start >= 1


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_is_reached_without_the_environments_proxy(plane, kubeconfig, monkeypatch, host):
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{free_port()}")
    assert both_are(kubeconfig({"server": f"https://{host}:{plane.port}", "tls-server-name": "kubernetes"}))


@pytest.mark.parametrize(
    ("server", "variables", "expected"),
    [
        ("https://k8s.example", {"HTTPS_PROXY": "upper", "https_proxy": "lower"}, "upper"),
        ("https://k8s.example", {"https_proxy": "lower", "NO_PROXY": "other.example"}, "lower"),
        ("https://k8s.example", {"HTTP_PROXY": "plain", "ALL_PROXY": "all"}, ""),
        ("https://k8s.example", {"HTTPS_PROXY": "upper", "no_proxy": ".example"}, ""),
        ("https://192.0.2.1:6443", {"HTTPS_PROXY": "upper", "NO_PROXY": "192.0.2.0/24"}, ""),
        ("https://[::1]:6443", {"HTTPS_PROXY": "upper"}, ""),
    ],
)
def test_which_proxy_the_environment_names(monkeypatch, server, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert proxy_from_environment(server) == expected


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
@pytest.mark.parametrize(("written", "account"), [("", ""), ("me:p%40ss@", "me:p@ss")])
def test_proxy_url_is_used_whatever_no_proxy_says(front, kubeconfig, tmp_path, monkeypatch, scheme, written, account):
    monkeypatch.setenv("NO_PROXY", "*")
    certificate = bare_certificate(tmp_path / "proxy.pem", front.authority, "localhost") if scheme == "https" else None
    with tunnel(front.port, scheme, certificate) as proxy:
        cluster = front.cluster | {
            "server": f"https://localhost:{free_port()}",  # only the proxy knows the way
            "proxy-url": f"{scheme}://{written}localhost:{proxy.port}",
        }
        assert both_are(kubeconfig(cluster))["username"] == "admin"
    assert proxy.seen == [("localhost", account)] * 2


def test_we_act_as_the_user_that_the_kubeconfig_impersonates(kubeconfig):
    extra = {"example.com/team name": ["vision", "a, b"], "100%": ["é"]}
    files = kubeconfig(user={"as": "Zoë 李", "as-uid": "7", "as-groups": ["one", "two, three"], "as-user-extra": extra})
    groups = ["one", "two, three", "system:authenticated"]
    assert both_are(files) == {"username": "Zoë 李", "uid": "7", "groups": groups, "extra": extra}
    done = cli("fleet", "--kubeconfig", files)
    assert done.exit_code == 2
    assert 'User "Zoë 李" cannot list resource "nodes"' in done.stderr


def test_the_first_of_several_files_names_the_context(kubeconfig):
    files = os.pathsep.join(kubeconfig(user={"as": name}, name=name) for name in ("first", "second"))
    assert both_are(files)["username"] == "first"


@pytest.mark.parametrize(
    ("cluster", "user", "words"),
    [
        ({}, {"as-groups": ["one"]}, 'need a user in "as"'),
        ({}, {"as": "me", "as-groups": "one"}, "user.as-groups: Input should be a valid list"),
        ({}, {"as": "me\n"}, "user.as: it has a control character"),
        ({"proxy-url": "socks4://me:secret@127.0.0.1:1"}, {}, "must be http, https or socks5"),
        ({"proxy-url": "http://me:secret@127.0.0.1:port"}, {}, "not a URL"),
    ],
)
def test_what_kubectl_refuses_is_refused_with_its_cause(kubeconfig, cluster, user, words):
    files = kubeconfig(cluster, user)
    assert kubectl_is(files) is None
    with pytest.raises(InputError, match=words) as raised:
        Api(files)
    assert "secret" not in str(raised.value)
