import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from gpuprov.resources.profiles.script import profile_program
from gpuprov.site import Site

_SHELL_CHARACTERS = st.sampled_from([*"ab $`'\"\\(){};&|<>*?!#~=-é", "$(id)", "$HOME"])


@settings(max_examples=60)
@given(st.lists(_SHELL_CHARACTERS).map("".join).filter(lambda text: "${" not in text))
def test_a_value_is_text_but_for_its_variables(text):
    steps = [{"set": {"VALUE": f"<{text}>${{GIVEN}}"}}]
    data = {"schema": 1, "name": "t", "root": "/r", "compute": {"a": {"nodes": "n"}}}
    site = Site.model_validate(data | {"profiles": {"p": {"steps": steps}}})
    script = f'{profile_program(site, "p", "a")}\ngpuprov_profile; printf %s "$VALUE"'
    shown = subprocess.check_output(["bash", "-c", script], env={"GIVEN": "a  *"}, text=True)
    assert shown == f"<{text}>a  *"
