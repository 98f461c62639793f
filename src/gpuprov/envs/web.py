"""HTTP requests. Import this module only when one is made, because requests is slow to import."""

import ssl
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
import tenacity
import urllib3
from requests.auth import HTTPBasicAuth
from requests.utils import get_environ_proxies, get_netrc_auth

from gpuprov.envs.trusted_hosts import is_trusted

ERRORS = (OSError, urllib3.exceptions.HTTPError)

_HEADERS = {"User-Agent": "gpuprov", "Accept-Encoding": "identity"}
_BLOCK = 1 << 18

urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # The env has asked for it.


def _tls_context(verify: bool) -> ssl.SSLContext:
    """urllib3's own context fails if gevent patched ssl after urllib3 was imported."""
    context = ssl.create_default_context()
    context.check_hostname = verify
    return context


class _Adapter(requests.adapters.HTTPAdapter):
    def __init__(self, trusted_hosts: Sequence[str]) -> None:
        super().__init__()
        self._trusted_hosts = trusted_hosts
        # urllib3 turns verification off in the context itself, so trusted hosts get their own.
        self._tls = cache(_tls_context)

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """Trust SSL_CERT_FILE and the system's store, not certifi's bundle."""
        if isinstance(conn, urllib3.HTTPSConnectionPool):
            conn.conn_kw["ssl_context"] = self._tls(verify)

    def send(self, request: Any, *args: Any, **options: Any) -> requests.Response:
        # A redirect may change both.
        options["proxies"] = get_environ_proxies(request.url)
        options["verify"] = not is_trusted(request.url, self._trusted_hosts)
        return super().send(request, *args, **options)


class Client(requests.Session):
    """One for many files, as loading the certificates takes longer than a small download."""

    def __init__(self, trusted_hosts: Sequence[str] = ()) -> None:
        super().__init__()
        # Otherwise CURL_CA_BUNDLE replaces the system's store, and redirects get netrc's default.
        self.trust_env = False
        self.mount("http://", _Adapter(trusted_hosts))
        self.mount("https://", _Adapter(trusted_hosts))

    def open(self, url: str, timeout: float) -> requests.Response:
        """Logs in with the URL's credentials, or else with those in ~/.netrc."""
        parts = urlsplit(url)
        login = (unquote(parts.username or ""), unquote(parts.password or ""))
        user, password = login if any(login) else get_netrc_auth(url) or login
        auth = HTTPBasicAuth(user.encode(), password.encode()) if user or password else None
        return self.get(url, auth=auth, headers=_HEADERS, stream=True, timeout=timeout)

    # urllib3's own retries do not cover a streamed body that is cut short.
    @tenacity.retry(
        stop=tenacity.stop_after_attempt(3),
        retry=tenacity.retry_if_exception_type(ERRORS),
        reraise=True,
    )
    def save(self, url: str, destination: Path, report: Callable[[int, int], None]) -> None:
        """Stores the bytes as served, even a .tar.gz that has `Content-Encoding: gzip`.

        It reports how many it has, and how many were announced.
        """
        with self.open(url, timeout=180) as response, destination.open("wb") as file:
            if response.status_code >= 300:
                raise ConnectionError(f"HTTP Error {response.status_code}: {response.reason}")
            announced = response.raw.length_remaining or 0
            report(0, announced)
            while block := response.raw.read(_BLOCK):
                file.write(block)
                report(file.tell(), announced)


def get(url: str, timeout: float, trusted_hosts: Sequence[str] = ()) -> requests.Response:
    with Client(trusted_hosts) as client:
        return client.open(url, timeout)
