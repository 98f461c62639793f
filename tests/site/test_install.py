"""What `gpuprov validate` says of `install`, `scheduler.include` and the tables of packages."""

import jsonschema
import pytest
import yaml

from gpuprov.errors import InputError
from gpuprov.hardware.drivers import flavour_for
from gpuprov.site.drivers import declared_cards, rocm_of
from gpuprov.site.schema import site_schema
from tests.site.test_load import problems


def site(model, driver, install="", source="vendor", rest="system: {sudo: true}"):
    keys = f"gpu: {{model: {model}}}, driver: {driver}, install: {{driver: {source}, {install}}}"
    return f"compute:\n  new: {{nodes: n1, {keys}}}\n{rest}\n"


@pytest.mark.parametrize(
    ("model", "driver", "install", "said"),
    [
        ("V100", "590.44.01", "", "has dropped the V100. Its last branch is 580."),
        ("V100", "580.95.05", "kernel_modules: open", "V100 needs the proprietary kernel"),
        ("B200", "580.95.05", "kernel_modules: proprietary", "B200 needs the open kernel"),
        ("GH200", "550.54.15", "kernel_modules: proprietary", "GH200 needs the open kernel"),
        ("B200", "550.54.15", "", "driver 550.54.15 is older than the B200"),
        ("B200", "565.57.01", "", "driver 565.57.01 is older than the B200"),
        ("H100", "6.12.12", "", "driver 6.12.12 is older than the H100"),
        ("A100", "470.256.02", "kernel_modules: open", "has no open kernel modules"),
        ("A100", "620.10.01", "kernel_modules: proprietary", "has no proprietary kernel modules"),
        ("H100", "580", "", 'whole version of the "driver", such as 580.95.05'),
        ("H100", "null", "", 'whole version of the "driver"'),
        ("Z9", "580.95.05", "", 'needs a "gpu" with a known "model"'),
        ("V100", "580.95.05", "cuda: 13.0", "CUDA 13.0 cannot compile for the V100"),
        ("H100", "570.195.03", "cuda: 13.0", "CUDA 13.0 needs driver 580 or later"),
        ("H100", "580.95.05", "rocm: 6.4.3", '"rocm" is for AMD GPUs'),
        ("L40S", "580.95.05", "mig: [1g.10gb]", "the L40S has no MIG"),
        ("H100", "580.95.05", "mig: [4g.40gb, 4g.40gb]", "8 slices, but a GPU has at most 7"),
        ("MI250X", "6", "", "such as 6.12.12"),
        ("MI250X", "580.95.05", "", "no release of AMD's is known to hold amdgpu 580.95.05"),
        ("MI250X", "6.12.12", "cuda: 12.8", '"cuda" is for NVIDIA GPUs'),
        ("MI250X", "6.12.12", "mig: []", '"mig" is for NVIDIA GPUs'),
        ("MI250X", "6.12.12", "kernel_modules: open", '"kernel_modules" is for NVIDIA GPUs'),
        ("MI250X", "6.8.5", "rocm: 7.2.4", "amdgpu 6.8.5 serves ROCm 6.0 to 7.0, not 7.2.4"),
        ("MI355X", "6.12.12", "", "ROCm 6.4.3 is older than the MI355X"),
    ],
)
def test_an_impossible_install_is_refused_at_its_line(make_site, model, driver, install, said):
    [problem] = problems(make_site, site(model, driver, install))
    assert problem.startswith("5: ")
    assert said in problem


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (site("H100", "580.95.05", rest=""), '"install" needs root'),
        (site("H100", "580.95.05", rest="system: {sudo: login}"), '"install" needs root'),
        (site("H100", "580.95.05", "cuda: 12.8", "distribution"), 'needs "driver: vendor"'),
        (site("MI210", "6.12.12", source="distribution"), "has no version to pin"),
        (site("H100", "580.95.05", source="nvidia"), "vendor"),
        (site("H100", "580.95.05", "mig: [half]"), "a MIG profile"),
        (
            site("H100", "580.95.05")
            + "scheduler: {}\nlogin: {nodes: h}\nconnection: {via: slurm}",
            "needs ssh to the nodes",
        ),
    ],
)
def test_an_install_needs_root_ssh_and_a_source_that_has_it(make_site, text, said):
    [problem] = problems(make_site, text)
    assert said in problem


@pytest.mark.parametrize(
    ("model", "driver", "install", "flavour"),
    [
        ("V100", "580.95.05", "cuda: 12.9", "proprietary"),
        ("A100", "550.144", "mig: [3g.20gb, 2g.10gb, 1g.5gb+me, 1g.5gb]", "proprietary"),
        ("L40S", "580.95.05", "mig: []", "open"),
        ("GH200", "550.54.15", "", "open"),
        ("B200", "700.10.01", "", "open"),
    ],
)
def test_a_possible_install_gets_the_module_that_fits(make_site, model, driver, install, flavour):
    spec = make_site(site(model, driver, install)).compute["new"]
    assert flavour_for(declared_cards(spec), driver) == flavour


def test_a_site_s_package_rows_come_first_and_only_where_they_fit(make_site):
    rows = """
tables:
  packages:
    - {part: open, systems: rhel, since: 590, names: ["our-kmod-{branch}"]}
    - {part: extra, source: vendor, names: datacenter-gpu-manager}
"""
    names = make_site(site("H100", "590.44.01") + rows).hardware.package_names
    assert names("open", "rhel", "vendor", 590) == ["our-kmod-{branch}"]
    assert names("open", "rhel", "vendor", 580) == ["kmod-nvidia-open-dkms"]
    assert names("open", "debian", "vendor", 590) == ["nvidia-kernel-open-dkms"]
    assert names("extra", "ubuntu", "vendor", 590) == ["datacenter-gpu-manager"]
    assert names("extra", "ubuntu", "distribution", 590) is None


@pytest.mark.parametrize(
    "row",
    [
        '{part: open, names: ["a; reboot"]}',
        '{part: open, names: ["--force"]}',
        '{part: open, names: ["dkms-"]}',
        '{part: open, names: ["a-{version}"]}',
        "{part: opne, names: a}",
        "{part: open, systems: suse, names: a}",
        "{part: open, since: 590, until: 580, names: a}",
    ],
)
def test_a_bad_package_row_is_refused(make_site, row):
    with pytest.raises(InputError, match=r"site\.yaml:7: "):
        make_site(site("H100", "580.95.05") + f"tables: {{packages: [{row}]}}")


def test_a_site_can_add_a_release_of_amd_s(make_site):
    row = "tables: {amdgpu_releases: {6.18.2: {release: 31.10, rocm: 7.3.0}}}"
    loaded = make_site(site("MI300X", "6.18.2") + row)
    assert rocm_of(loaded.compute["new"], loaded.hardware) == "7.3.0"


@pytest.mark.parametrize(
    ("include", "login", "said"),
    [
        ("slurm_conf: /e/a, gres_conf: /e//a", "head", "must be two files"),
        ("slurm_conf: /e/a, gres_conf: /e/b, node: haed", "head", 'Did you mean "head"?'),
        ("slurm_conf: /e/a, gres_conf: /e/b", None, "no login node to write them on"),
        ("slurm_conf: a, gres_conf: /e/b", "head", "an absolute path"),
        ("slurm_conf: /e/my nodes, gres_conf: /e/b", "head", "Slurm can include"),
        ("slurm_conf: /e/*.conf, gres_conf: /e/b", "head", "Slurm can include"),
    ],
)
def test_a_bad_include_is_refused(make_site, include, login, said):
    text = f"scheduler: {{include: {{{include}}}}}\ncompute: {{a: {{nodes: n1}}}}\n"
    [problem] = problems(make_site, text + (f"login: {{nodes: {login}}}" if login else ""))
    assert said in problem


def test_the_json_schema_knows_the_keys(make_site):
    rest = f"""
system: {{sudo: true, repositories: {{nvidia: {{url: "file:///m", fingerprints: [{"AB" * 20}]}}}}}}
scheduler: {{include: {{slurm_conf: /e/a, gres_conf: /e/b, node: n1}}}}
tables:
  packages: [{{part: extra, names: [dcgm], since: 580}}]
  amdgpu_releases: {{6.18.2: {{release: "31.10", rocm: 7.3.0}}}}
"""
    loaded = make_site(site("H100", "580.95.05", "cuda: 12.8, mig: [7g.80gb]", rest=rest))
    data = yaml.safe_load(loaded.path.read_text())
    jsonschema.validate(data, site_schema())
    data["compute"]["new"]["install"]["drivers"] = "vendor"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(data, site_schema())
