"""What the tests of accounts and storage share."""

import base64
import hashlib

import yaml


def key(name):
    """A well-formed public key that nobody holds."""
    fields = (b"ssh-ed25519", hashlib.sha256(name.encode()).digest())
    blob = b"".join(len(field).to_bytes(4) + field for field in fields)
    return f"ssh-ed25519 {base64.b64encode(blob).decode()} {name}"


def edit_site(lab, **keys):
    site = yaml.safe_load(lab.site_file.read_text()) | keys
    lab.site_file.write_text(yaml.safe_dump(site))


def deploy(lab, name, *arguments, fails=False):
    """What pyinfra said."""
    done = lab.deploy(*arguments, deploy=f"deploys/{name}.py" if isinstance(name, str) else name)
    said = done.stdout + done.stderr
    assert (done.returncode != 0) == fails, said
    assert "Traceback" not in said, said
    return said


def snapshot(host, *paths):
    """Changes whenever anything under the paths is written."""
    return host.check_output(f"find {' '.join(paths)} -printf '%p %i %C@\\n' | sort")
