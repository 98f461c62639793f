from contextlib import nullcontext

import pytest

from gpuprov.errors import InputError
from gpuprov.site.root_length import refuse_long_root

SITE = "compute: {rome: {nodes: gpu1}}\nenvs: {train: {file: env.yaml}}\n"
EXISTING = "conda: {distribution: existing, prefix: /opt/conda}"


@pytest.mark.parametrize(
    ("conda", "length", "said"),
    [
        ("", 108, None),
        ("", 109, "#! line allows 108"),
        (EXISTING, 226, None),
        (EXISTING, 227, "allows 226"),
    ],
)
def test_the_limit_is_that_of_what_gets_installed(make_site, monkeypatch, conda, length, said):
    monkeypatch.setenv("GPUPROV_ROOT", "/".ljust(length, "r"))
    site = make_site(SITE + conda)
    with pytest.raises(InputError, match=said) if said else nullcontext():
        refuse_long_root(site)


def test_a_long_name_leaves_less_for_the_root(make_site):
    with pytest.raises(InputError, match=r"ROOT/generations/e+_rome/999 allows 13"):
        refuse_long_root(make_site(SITE.replace("train", "e" * 220)))
