import pytest

from gpuprov.errors import InputError
from gpuprov.lab.modules import stand_ins
from gpuprov.lab.plan import make_plan
from gpuprov.lab.ports import assign_ports
from gpuprov.lab.settings import read_settings

SITE = """
    scheduler: {partition: gpu}
    login: {nodes: head}
    compute: {rome: {nodes: "gpu[1-2]", cpu: zen2, driver: 535.104.05}}
"""


@pytest.fixture
def plan_of(make_site, monkeypatch):
    def plan(lab="", site=SITE, root=None):
        if root:
            monkeypatch.setenv("GPUPROV_ROOT", root)
        loaded = make_site(site, {"lab.yaml": f"schema: 1\n{lab}"})
        return make_plan(loaded, *read_settings(loaded.path))

    return plan


def test_lab_yaml_changes_hardware_and_adds_nodes(plan_of):
    nodes = plan_of("classes: {rome: {driver: 550.54.15}, new: {nodes: h1, cpu: zen4}}").nodes
    assert (nodes["gpu2"].cpu, nodes["gpu2"].driver) == ("zen2", "550.54.15")
    assert (nodes["h1"].arch, nodes["h1"].cpu, nodes["h1"].partition) == ("new", "zen4", "gpu")
    assert (nodes["head"].arch, nodes["head"].partition) == ("rome", None)


@pytest.mark.parametrize(
    ("root", "shared"),
    [
        ("/g/mylab/gpuprov", ["/easybuild", "/g/mylab", "/home"]),
        ("/opt/gpuprov", ["/easybuild", "/home", "/opt/gpuprov"]),
        ("/home/labadmin/gpuprov", ["/easybuild", "/home"]),
    ],
)
def test_what_is_shared(plan_of, root, shared):
    assert plan_of(root=root).shared == shared


def test_without_a_scheduler_each_node_has_its_own_root(plan_of):
    assert plan_of("shared: /scratch", "compute: {a: {nodes: a}}").shared == [
        "/easybuild",
        "/scratch",
    ]


@pytest.mark.parametrize(
    ("lab", "message"),
    [
        ("module: {}", 'lab.yaml:2: unknown key "module". Did you mean "modules"'),
        ("classes: {rom: {cpu: zen3}}", 'lab.yaml:2: the site has no class "rom". Did you mean'),
        ("down: head", "lab.yaml:2: Slurm has no node head"),
        ("slurm: {cloud: head}", "lab.yaml:2: Slurm has no node head"),
        ("slurm: {partitions: {p: {nodes: gpu9}}}", "lab.yaml:2: Slurm has no node gpu9"),
        ("slurm: {force_partition: gpus}", 'no partition "gpus". Did you mean "gpu"'),
        ("slurm: {version: 23.02}", "lab.yaml:2: slurm, version: expected '20.11', '22.05' or"),
        ("slurm: {accounting: {qso: {}}}", 'unknown key "qso" .* Did you mean "qos"'),
        ("slurm: {require: {cluster: elsewhere}}", "is the lab's other cluster"),
        ("""slurm: {require: {constraint: 'a")'}}""", "is not one word"),
        ("shared: /etc/x", "lab.yaml:2: in the lab, /etc/x belongs to the system"),
        ("modules: {../x: {}}", "is not like GCC/12.3.0"),
        ("modules: {x: {conda: 'other::x'}}", "is not a conda-forge package"),
        ("modules: {x: {files: {../y: z}}}", "is not a path inside"),
    ],
)
def test_bad_settings_are_refused(plan_of, lab, message):
    with pytest.raises(InputError, match=message):
        plan_of(lab)


def test_slurms_settings_need_a_scheduler(plan_of):
    with pytest.raises(InputError, match=r'lab\.yaml:2: "slurm" needs a site with a scheduler'):
        plan_of("slurm: {accounting: true}", "compute: {a: {nodes: a}}")


def test_this_machine_is_no_lab_node(plan_of):
    with pytest.raises(InputError, match="@local is this machine"):
        plan_of(site='compute: {here: {nodes: "@local"}}')


def test_two_labs_share_no_port(plan_of):
    plans = [plan_of(site=SITE.replace("1-2", "1-200")) for _ in range(2)]
    guards = [guard for plan in plans for guard in assign_ports(plan, seed="same")]
    ports = [p for plan in plans for n in plan.nodes.values() for p in (n.ssh_port, n.slurm_port)]
    ports += [p for plan in plans for p in range(plan.srun_ports[0], plan.srun_ports[1] + 1)]
    ports += [guard.getsockname()[1] for guard in guards]
    for guard in guards:
        guard.close()
    assert len(ports) == len(set(ports))


def test_each_module_that_the_site_names_gets_a_stand_in(make_site):
    profiles = """
    profiles:
      p:
        modules: [gcc, rocm]
        steps: [{optional: mpi, steps: [{load: mpich/8.1}]}]
        arch: {rome: {modules: gcc/12}}
    """
    assert set(stand_ins(make_site(SITE + profiles))) == {"gcc/12", "rocm/1.0", "mpich/8.1"}


def test_a_bare_node_stays_so_when_the_site_lists_it_in_another_class(plan_of, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 0)
    nodes = plan_of("classes: {new: {nodes: gpu2, bare: true, os: rocky9}}").nodes
    assert (nodes["gpu2"].arch, nodes["gpu2"].os, nodes["gpu2"].bare) == ("rome", "rocky9", True)
    assert nodes["gpu1"].os is None


@pytest.mark.parametrize(
    ("hardware", "message"),
    [("os: rocky9", '"os" needs "bare: true"'), ("bare: true", "started as root")],
)
def test_driver_packages_need_a_reason_and_root(plan_of, monkeypatch, hardware, message):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    with pytest.raises(InputError, match=f"lab.yaml:2: .*{message}"):
        plan_of(f"classes: {{rome: {{{hardware}}}}}")
