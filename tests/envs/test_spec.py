import pytest

from gpuprov.envs.spec import read_env_file
from gpuprov.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(text, platform="linux-64"):
        (tmp_path / "env.yml").write_text(text)
        return read_env_file(tmp_path / "env.yml", platform)

    return read


def test_an_ordinary_file(read, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/base.txt").write_text(
        "-c pins.txt\nsix \\\n  --hash=sha256:00  # why\n-e ../more"
    )
    (tmp_path / "more/pins.txt").write_text("urllib3<2")
    spec = read("""
        name: mine
        prefix: /home/someone/envs/mine
        channels: [conda-forge, nodefaults]
        variables: {THREADS: 010}
        dependencies:
          - python 3.10
          - other::numpy=1.26=py310_0
          - pip:
              - --extra-index-url https://example.org/simple
              - -r more/base.txt
              - -e git+https://example.org/a.git@v1#egg=a
          - pip: [b]
    """)
    assert spec.channels == ("conda-forge",)
    assert spec.conda == ("python 3.10", "other::numpy=1.26=py310_0")
    assert spec.pip == (
        "six",
        str(tmp_path / "more"),
        "a @ git+https://example.org/a.git@v1#egg=a",
        "b",
    )
    assert spec.pip_options == ("--extra-index-url=https://example.org/simple",)
    assert spec.pip_constraints == ("urllib3<2",)
    assert spec.variables == {"THREADS": "010"}


@pytest.mark.parametrize(
    ("platform", "expected"), [("linux-64", "abef"), ("linux-aarch64", "adef")]
)
def test_selectors(read, platform, expected):
    text = """dependencies:
      - a  # [not win]
      - b  # [linux and x86_64]
      - c  # [osx]
      - d  # [aarch64]
      - e  # [see the notes]
      - sel(unix): f
      - sel(win): g
    """
    assert "".join(read(text, platform).conda) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("dependences: [a]", 'env.yml:1: unknown key "dependences". Did you mean "dependencies"?'),
        ("dependencies:\n  - a\n  - 'b >>= ='", "env.yml:3: 'b >>= =' is not a conda package spec"),
        ("dependencies:\n  - pip:\n    - a=1", "env.yml:3: 'a=1' is not a pip requirement"),
        ("dependencies: [pip: [-r gone.txt]]", "there is no requirements file"),
        ("dependencies: [pip: [--install-option=x]]", "--install-option cannot be used"),
        ("dependencies: [pip: six]", '"pip:" with a list'),
        ("dependencies: [a]\npip: [b]", 'env.yml:2: "pip" belongs in dependencies'),
        ("", '"dependencies" is missing'),
    ],
)
def test_a_wrong_file_is_refused_with_the_place(read, text, said):
    with pytest.raises(InputError) as error:
        read(text)
    assert said in str(error.value)


def test_a_requirements_file_cannot_include_itself(read, tmp_path):
    (tmp_path / "loop.txt").write_text("-r loop.txt")
    with pytest.raises(InputError, match="includes itself"):
        read("dependencies: [pip: [-r loop.txt]]")


@pytest.mark.parametrize(
    ("name", "conda", "pip"),
    [
        ("cytocommunity_linux-cuda12-export", "_libgcc_mutex=0.1=conda_forge", None),
        ("cytocommunity_linux-export-prefix-url-channels", "_libgcc_mutex=0.1=conda_forge", None),
        ("cytocommunity_windows-export-bom-crlf", "blas=2.116=mkl", None),
        ("diffdock_three-pip-lists-find-links", "prody==2.2.0", "gradio==3.50.*"),
        ("easylm_pip-f-jax", "python=3.10", "jax[cuda11_pip]==0.4.14"),
        ("invokeai_variables", None, "test-tube==0.7.5"),
        ("latent-diffusion_editable-git", "pytorch=1.7.0", "einops==0.3.0"),
        ("nlp-template_selectors-nodefaults-platforms", "pytorch::pytorch-cuda=11.8", "pipx"),
        ("openfold_channel-pkg-git", "pip", None),
        ("rfdiffusion_channel-pkg", "dgl-cuda11.1", "hydra-core"),
    ],
)
def test_public_files(captures, name, conda, pip):
    spec = read_env_file(captures / "conda-env" / f"{name}.yml")
    assert len(spec.conda) == len(set(spec.conda)) > 2
    assert conda is None or conda in spec.conda
    assert pip is None or pip in spec.pip
    assert "nodefaults" not in spec.channels


def test_a_public_file_whose_requirements_files_are_elsewhere(captures):
    with pytest.raises(InputError, match=r"no requirements file .*requirements_run\.txt"):
        read_env_file(captures / "conda-env/hi-ml_pip-r.yml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_files_with_a_byte_order_mark(tmp_path, encoding):
    files = {"env.yml": "dependencies: [{pip: [-r r.txt]}]", "r.txt": "six\r\n\f\r\nidna # é"}
    for name, text in files.items():
        (tmp_path / name).write_bytes(f"\ufeff{text}".encode(encoding))
    assert read_env_file(tmp_path / "env.yml").pip == ("six", "idna")
