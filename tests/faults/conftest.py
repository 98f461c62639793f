from contextlib import ExitStack

import pytest

from tests.faults.cluster import SITE, Cluster
from tests.faults.mirror import Mirror
from tests.integration import warm_root
from tests.integration.conftest import make_module_lab, slurm_release  # noqa: F401


@pytest.fixture(scope="module")
def make_cluster(make_module_lab, tmp_path_factory):  # noqa: F811
    template = warm_root._template(make_module_lab)
    with ExitStack() as stack:

        def make():
            lab = make_module_lab(SITE, files={"env.yaml": warm_root.TINY_ENV})
            mirror = stack.enter_context(Mirror(tmp_path_factory.mktemp("wheels")))
            return Cluster(lab, mirror, template)

        yield make


@pytest.fixture(scope="module")
def cluster(make_cluster):
    return make_cluster().rehearsed()
