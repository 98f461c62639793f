import base64
import gzip
import hashlib
import os
import select
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from gpuprov.envs.downloads import Artifact, Downloads
from gpuprov.envs.pip_files import index_answers
from gpuprov.errors import GpuprovError
from gpuprov.site.conda import Network

WHOLE = 200, {}, b"whole"
CUT = 200, {"Content-Length": "5"}, b"wh"


@pytest.fixture(autouse=True)
def _own_settings(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name == "NETRC":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        token = self.headers.get("Authorization", "").removeprefix("Basic ")
        self.server.logins.append(base64.b64decode(token).decode())
        self.server.paths.append(self.path)
        answers = self.server.answers
        status, headers, body = answers.pop(0) if len(answers) > 1 else answers[0]
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        self.server.paths.append(self.path)
        with socket.create_connection(("127.0.0.1", self.path.rpartition(":")[2])) as far:
            self.send_response(200)
            self.end_headers()
            peer = {far: self.connection, self.connection: far}
            while block := (ready := select.select(list(peer), [], [])[0][0]).recv(1 << 16):
                peer[ready].sendall(block)


@pytest.fixture
def server():
    """Starts one that gives these answers in turn, and then repeats the last."""
    with ExitStack() as stack:

        def start(*answers, tls=None):
            http = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
            http.answers, http.logins, http.paths = list(answers), [], []
            http.url = f"http{'s' if tls else ''}://127.0.0.1:{http.server_port}/a.tar.gz"
            if tls:
                http.socket = tls.wrap_socket(http.socket, server_side=True)
            threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(http.shutdown)
            return http

        yield start


@pytest.fixture
def download(tmp_path):
    def fetch(url, **network):
        return Downloads(tmp_path, Network(**network)).download(url, "a.tar.gz").read_bytes()

    return fetch


def authority(folder):
    """A server's TLS settings, and its certificate in a folder that OpenSSL can search."""
    folder.mkdir()
    certificate, key = folder / "ca.pem", folder / "key"
    command = f"openssl req -x509 -newkey ed25519 -nodes -subj /CN={folder.name} -days 1"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    subprocess.run(["openssl", "rehash", folder], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls, certificate


def test_a_download_that_fails_or_is_cut_short_is_tried_again(server, download):
    assert download(server((503, {}, b"busy"), CUT, WHOLE).url) == b"whole"


def test_part_of_a_file_is_never_pinned(server, download, tmp_path):
    with pytest.raises(GpuprovError, match="2 bytes read, 3 more expected"):
        download(server(CUT).url)
    assert not list((tmp_path / "files").iterdir())


def test_bytes_are_stored_as_served(server, download):
    packed = gzip.compress(b"whole")
    assert download(server((200, {"Content-Encoding": "gzip"}, packed)).url) == packed


@pytest.mark.parametrize(
    ("in_url", "login"),
    [("", "ann:from-netrc"), ("bob:p%40ss%E2%82%AC@", "bob:p@ss€"), ("token@", "token:")],
)
def test_a_login_goes_to_its_own_host_alone(server, download, tmp_path, in_url, login):
    netrc = "machine 127.0.0.1 login ann password from-netrc\ndefault login any password other"
    (tmp_path / ".netrc").write_text(netrc)
    other = server(WHOLE)
    away = 302, {"Location": other.url.replace("127.0.0.1", "localhost")}, b""
    first = server((302, {"Location": "/moved"}, b""), away)
    assert download(first.url.replace("://", f"://{in_url}")) == b"whole"
    assert (first.logins, other.logins) == ([login, login], [""])


def test_a_file_url(download, tmp_path):
    (path := tmp_path / "a b").write_text("whole")
    assert download(path.as_uri()) == b"whole"
    with pytest.raises(GpuprovError, match=r"could not download.*No such file"):
        download(f"{path.as_uri()}c")


def test_the_sites_proxy_is_chosen_anew_after_a_redirect(server, download):
    direct = server(WHOLE)
    proxy = server((302, {"Location": direct.url}, b""))
    url = f"http://localhost:{direct.server_port}/first"
    assert download(url, proxy=proxy.url.rpartition("/")[0], no_proxy="127.0.0.1") == b"whole"
    assert (proxy.paths, direct.paths) == ([url], ["/a.tar.gz"])


def test_https_through_the_sites_proxy(server, download, tmp_path):
    tls, bundle = authority(tmp_path / "site")
    proxy, far = server(), server(WHOLE, tls=tls)
    assert download(far.url, proxy=proxy.url.rpartition("/")[0], ca_bundle=str(bundle)) == b"whole"
    assert proxy.paths == [f"127.0.0.1:{far.server_port}"]


def test_the_sites_ca_adds_to_the_systems_store(server, download, tmp_path, monkeypatch):
    (site, bundle), (system, _) = authority(tmp_path / "site"), authority(tmp_path / "system")
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "system"))
    for tls in (site, system):
        assert download(server(WHOLE, tls=tls).url, ca_bundle=str(bundle)) == b"whole"
    with pytest.raises(GpuprovError, match="certificate verify failed"):
        download(server(WHOLE, tls=site).url)
    with pytest.raises(GpuprovError, match="mismatch"):
        download(server(WHOLE, tls=system).url.replace("127.0.0.1", "localhost"))


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")  # pytest drops gpuprov's own filter
def test_a_trusted_host_still_has_its_hash_checked_and_vouches_for_no_other(server, tmp_path):
    tls, _ = authority(tmp_path / "unknown")
    whole, downloads = server(WHOLE, tls=tls), Downloads(tmp_path, Network())

    def fetch(url, content=b"whole"):
        key = hashlib.sha256(content).hexdigest()
        return downloads.local_copy(Artifact("a", key, lambda: url, trusted_hosts=("127.0.0.1",)))

    assert fetch(whole.url).read_bytes() == b"whole"
    with pytest.raises(GpuprovError, match="has the sha256"):
        fetch(whole.url, b"as it was locked")
    away = 302, {"Location": whole.url.replace("127.0.0.1", "localhost")}, b""
    with pytest.raises(GpuprovError, match="certificate verify failed"):
        fetch(server(away, tls=tls).url, b"not in the cache")


PATCHED_LATE = """
import sys
from gpuprov.envs import web
from gevent import monkey
monkey.patch_all()
web.get(sys.argv[1], timeout=60).raise_for_status()
"""


def test_https_works_if_gevent_patches_after_a_download(server, tmp_path, monkeypatch):
    tls, bundle = authority(tmp_path / "site")
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    subprocess.run([sys.executable, "-c", PATCHED_LATE, server(WHOLE, tls=tls).url], check=True)


def test_errors_name_the_cause_and_hide_secrets(server, download):
    http = server((401, {}, b""))
    url = http.url.replace("://", "://me:SECRET@").replace("/a.", "/t/SECRET-123/a.")
    with pytest.raises(GpuprovError, match="401: Unauthorized") as denied:
        download(f"{url}?token=SECRET")
    http.shutdown()
    http.server_close()
    with pytest.raises(GpuprovError, match=r"Connection refused$") as refused:
        download(f"{url}?token=SECRET")
    assert "SECRET" not in f"{denied.value} {refused.value}"


@pytest.mark.parametrize(("status", "answers"), [(200, True), (403, True), (502, False)])
def test_whether_pytorchs_index_answers(server, tmp_path, status, answers):
    http = server((status, {}, b""))
    network = Network(pytorch_index=http.url)
    site, downloads = SimpleNamespace(network=network), Downloads(tmp_path, network)
    request = SimpleNamespace(site=site, downloads=downloads)
    assert index_answers(request, "cu126") is answers
    http.shutdown()
    http.server_close()
    assert not index_answers(request, "cu126")


def test_requests_is_imported_only_for_a_download():
    code = "import sys, gpuprov.cli.lock, gpuprov.cli.drift; sys.exit('urllib3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
