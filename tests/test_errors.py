import pytest

from gpuprov.errors import redact


@pytest.mark.parametrize(
    "url",
    [
        "https://me:SECRET@example.org/simple",
        "https://me@example.org:SECRET@example.org/simple",
        "git+https://SECRET@example.org/a.git@main",
        "https://example.org/t/SECRET-0123/channel",
        "https://example.org/a.whl?private_token=SECRET&b=c",
        "https://example.org/a.whl?X-Amz-Signature=SECRET",
    ],
)
def test_a_secret_in_a_url_is_hidden_and_the_host_is_kept(url):
    shown = redact(f"could not download {url}: refused")
    assert "SECRET" not in shown
    assert "example.org/" in shown
    assert shown.endswith(" refused")
