import pytest

from gpuprov.errors import InputError
from gpuprov.site import load_site
from gpuprov.slurm.units import mebibytes, minutes
from tests.conftest import CHECKOUT

EMBL = CHECKOUT / "inventories/embl/site.yaml"


def problems(make_site, text):
    with pytest.raises(InputError) as error:
        make_site(text)
    return [line.partition("site.yaml:")[2] for line in str(error.value).splitlines()]


def test_embl_has_six_classes_on_three_architectures():
    site = load_site(EMBL)
    assert {arch: list(classes) for arch, classes in site.archs.items()} == {
        "haswell": ["1080ti"],
        "skylake": ["2080ti-skylake", "v100"],
        "rome": ["2080ti-rome", "3090", "a100"],
    }
    assert site.compute["3090"].declared.gpus == ("sm_86",)
    assert site.compute["3090"].driver == "535.104.05"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "  \n").encode(),
        lambda text: f"---\n{text}\nstorage:\nusers:\n...\n".encode(),
    ],
    ids=["bom", "utf-16", "crlf", "trailing-spaces", "empty-sections"],
)
def test_files_as_people_save_them(tmp_path, save):
    (tmp_path / "clean.yaml").write_text(EMBL.read_text())
    (tmp_path / "saved.yaml").write_bytes(save(EMBL.read_text()))
    clean, saved = (load_site(tmp_path / name) for name in ("clean.yaml", "saved.yaml"))
    assert saved.model_dump() == clean.model_dump()


def test_yamls_traps_mislead_nobody(make_site):
    site = make_site("""
        scheduler: {partition: no, account: 0755, build: {time: 01:00}}
        compute: {3090: {nodes: 007, driver: 535.10, glibc: 2.30}}
    """)
    assert (site.scheduler.partition, site.scheduler.account) == ("no", "0755")
    assert minutes(site.scheduler.build.time) == 1
    assert (site.compute["3090"].driver, site.compute["3090"].glibc) == ("535.10", "2.30")
    assert site.nodes == ("007",)


def test_the_schedulers_rules_must_suit_the_rest(make_site):
    text = """\
        scheduler: {request_memory: false, gpu_request: none}
        jobs: {memory: 8G}
        compute: {a100: {nodes: gpu1, gpu: {model: A100}}}
    """
    memory, count = problems(make_site, text)
    assert "request_memory" in memory
    assert 'needs a "count"' in count
    [constraint] = problems(make_site, "scheduler: {constraint: a b}\ncompute: {a: {nodes: n}}")
    assert "as --constraint takes them" in constraint


def test_every_error_is_reported_at_once_with_its_line(make_site):
    assert problems(
        make_site,
        """\
        compute:
          a100:
            nodes: gpu[1-
            gpus: {model: A100}
            cpu: zen22
        conda: {distribution: miniconda, version: 1}
        """,
    ) == [
        "9: conda: miniconda needs the installer's sha256",
        "6: class a100, nodes: 'gpu[1-' is not a node range: missing bracket: \"gpu[1-\"",
        '8: class a100, cpu: archspec knows no CPU "zen22". Did you mean "zen2"?',
        '7: unknown key "gpus" in class a100. Did you mean "gpu"?',
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("compute: {a: {nodes: 'n[1-3]'}, b: {nodes: n3}}", "n3 is in both a and b"),
        ("compute: {login: {nodes: n1}}", '"login" is reserved'),
        ("compute: {a_b: {nodes: n1}}", 'needs an "arch"'),
        ("compute: {a: {nodes: n1}, b: {nodes: n2, arch: a}}", "names both a class and an arch"),
        (
            "compute: {a: {nodes: n1, arch: x, cpu: zen2}, b: {nodes: n2, arch: x, cpu: skylake}}",
            "CPUs that cannot run one build",
        ),
        (
            "compute: {a: {nodes: n1, arch: x, gpu: {model: A100}},"
            " b: {nodes: n2, arch: x, gpu: {model: MI100}}}",
            "both NVIDIA and AMD",
        ),
        ("compute: {a: {nodes: n1}}\nenvs: {e: {file: f, profile: p}}", 'no profile "p"'),
        ("compute: {rome: {nodes: n1}}\nenvs: {e: {file: f, only: roma}}", 'Did you mean "rome"'),
        ("compute: {a: {nodes: n1}}\nname: again", '"name" is already set on line 2'),
        ("compute:\xa0a\nlogin: b", "a no-break space"),
        ("compute:\n\ta: {nodes: n1}", "a tab"),
        ("compute: {a: {nodes: '-oProxyCommand=x'}}", "not a node name"),
        ("compute: {a: {nodes: 'n[1-99999]x[1-99999]'}}", "more than the limit"),
        ("compute: " + "[" * 5000, "nested deeper"),
        ("compute: &a [*a]", "nested deeper"),
        (
            "x-0: &a0 [x]\n"
            + "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "with aliases expanded",
        ),
        (
            "compute: {a: {nodes: n1}}\nprofiles: {p: {steps: [{load: a, set: {B: c}}]}}",
            "exactly one",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_site_is_refused_with_the_cause(make_site, text, said):
    with pytest.raises(InputError, match=r"site\.yaml") as error:
        make_site(text)
    assert said in str(error.value)


@pytest.mark.parametrize("root", ["/", "//", "/a/..", "relative", "~/x", "/a b", "/a$b", "/a\nb"])
def test_a_root_that_conda_cannot_live_in_is_refused(make_site, monkeypatch, root):
    monkeypatch.setenv("GPUPROV_ROOT", root)
    with pytest.raises(InputError, match=r"^GPUPROV_ROOT: root: "):
        make_site("compute: {a: {nodes: n1}}")


def test_an_overlay_merges_replaces_and_removes(tmp_path):
    overlay = tmp_path / "overlay.yaml"
    overlay.write_text("scheduler: {partition: test}\nlogin:\n")
    site = load_site(EMBL, overlay)
    assert (site.scheduler.partition, site.scheduler.account, site.login) == ("test", "mylab", None)


def test_an_env_can_be_limited_or_vary(make_site):
    site = make_site("""
        compute: {a: {nodes: n1}, b: {nodes: n2}, c: {nodes: n3}}
        envs: {e: {file: all.yml, imports: x, only: [a, b], arch: {b: {file: b.yml}}}}
    """)
    files = {arch: [e.file.name for e in site.envs_on(arch).values()] for arch in site.archs}
    assert files == {"a": ["all.yml"], "b": ["b.yml"], "c": []}
    assert site.envs_on("b")["e"].imports == ("x",)


@pytest.mark.parametrize(
    ("time", "expected"),
    [("10", 10), ("1:01", 2), ("2:00:00", 120), ("1-2", 1560), ("1-0:30", 1470), ("0-0:0:1", 1)],
)
def test_times_take_slurms_forms(time, expected):
    assert minutes(time) == expected


def test_sizes_take_slurms_forms():
    assert [mebibytes(size) for size in ("512", "12G", "12 gb", "1T", "1K")] == [
        512,
        12288,
        12288,
        1 << 20,
        1,
    ]


def test_a_path_with_a_nul_is_refused(make_site):
    with pytest.raises(InputError, match="is not a path"):
        make_site('compute: {a: {nodes: gpu1}}\nenvs: {e: {file: "a\\0b"}}')


@pytest.mark.parametrize(
    ("raw", "said"),
    [
        ("schema: 1\n# Zürich\n".encode("latin-1"), r"site\.yaml:2: not valid UTF-8"),
        ("# Zürich\nschema: 1\n\x1a".encode("utf-16"), r"site\.yaml:3: .* character #x001a"),
    ],
    ids=["latin-1", "control-character"],
)
def test_a_character_that_cannot_be_read_is_named_by_its_line(tmp_path, raw, said):
    (tmp_path / "site.yaml").write_bytes(raw)
    with pytest.raises(InputError, match=said):
        load_site(tmp_path / "site.yaml")
