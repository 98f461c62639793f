"""HTTP requests. Import this module only when one is made, because requests is slow to import."""

import shutil
import ssl
from collections.abc import Sequence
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

urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # The env has asked for it.


class _Adapter(requests.adapters.HTTPAdapter):
    def __init__(self, trusted_hosts: Sequence[str]) -> None:
        super().__init__()
        self._trusted_hosts = trusted_hosts

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """Trust SSL_CERT_FILE and the system's store, not certifi's bundle."""
        if isinstance(conn, urllib3.HTTPSConnectionPool):
            # urllib3's own context fails if gevent patched ssl after urllib3 was imported.
            context = conn.conn_kw["ssl_context"] = ssl.create_default_context()
            context.check_hostname = verify

    def send(self, request: Any, *args: Any, **options: Any) -> requests.Response:
        # A redirect may change both.
        options["proxies"] = get_environ_proxies(request.url)
        options["verify"] = not is_trusted(request.url, self._trusted_hosts)
        return super().send(request, *args, **options)


def get(url: str, timeout: float, trusted_hosts: Sequence[str] = ()) -> requests.Response:
    """Logs in with the URL's credentials, or else with those in ~/.netrc."""
    parts = urlsplit(url)
    login = (unquote(parts.username or ""), unquote(parts.password or ""))
    user, password = login if any(login) else get_netrc_auth(url) or login
    auth = HTTPBasicAuth(user.encode(), password.encode()) if user or password else None
    with requests.Session() as session:
        # Otherwise CURL_CA_BUNDLE replaces the system's store, and redirects get netrc's default.
        session.trust_env = False
        session.mount("http://", _Adapter(trusted_hosts))
        session.mount("https://", _Adapter(trusted_hosts))
        return session.get(url, auth=auth, headers=_HEADERS, stream=True, timeout=timeout)


# urllib3's own retries do not cover a streamed body that is cut short.
@tenacity.retry(stop=tenacity.stop_after_attempt(3), reraise=True)
def save(url: str, destination: Path, trusted_hosts: Sequence[str] = ()) -> None:
    """Stores the bytes as served, even a .tar.gz that has `Content-Encoding: gzip`."""
    with get(url, 180, trusted_hosts) as response, destination.open("wb") as file:
        if response.status_code >= 300:
            raise ConnectionError(f"HTTP Error {response.status_code}: {response.reason}")
        shutil.copyfileobj(response.raw, file)
