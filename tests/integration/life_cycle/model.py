"""An admin and two users who do random things to one lab cluster. Each `step_` method is one."""

import os
import random
from collections import Counter
from dataclasses import dataclass
from itertools import count

import yaml

from tests.integration.building import eventually, write_site
from tests.integration.life_cycle.users import USERS, BrokenPromiseError, Users
from tests.integration.users import as_user
from tests.integration.warm_root import ROOT

NODES = ("gpu1", "gpu2")
LAB = f"users: [{', '.join(USERS)}]"
WEIGHTS = {
    "edit": 12,
    "rename_env": 3,
    "rename_arch": 3,
    "new_default": 2,
    "add_or_drop": 2,
    "toggle_manual": 3,
    "deploy": 2,
    "promote": 6,
    "rollback": 5,
    "protect": 3,
    "remove": 4,
    "gc": 15,
    "drift": 6,
    "lock_out": 1,
    "pause": 8,
    "quiet_day": 3,
    "start": 55,
    "chain": 25,
    "requeue": 18,
    "finish": 45,
}
_MOST_WORK = 4


def site_text(arch, envs):
    compute = {arch: {"nodes": list(NODES), "cpu": "zen2", "glibc": "2.28"}}
    site = {"scheduler": {"partition": "gpu", "build": {"cpus": 1}}, "login": {"nodes": "head"}}
    return yaml.safe_dump(site | {"compute": compute, "envs": envs}, sort_keys=False)


@dataclass
class Env:
    name: str
    version: int
    manual: bool = False
    earlier_name: str | None = None


class Cluster:
    def __init__(self, lab, seed, without=(), program=None):
        """`program` is the checkout of another version of gpuprov."""
        self.lab, self.random, self.users = lab, random.Random(seed), Users(lab)
        self.weights = {name: weight for name, weight in WEIGHTS.items() if name not in without}
        self.variables = {"PYTHONPATH": f"{program}/src"} if program else {}
        self.deploy_file = f"{program or '.'}/deploys/gpu_env.py"
        self.numbers, self.counts, self.is_paused = count(1), Counter(), False
        self.arch, self.earlier_arch, self.envs = "rome", None, [Env("ml", 0)]
        self.save_and_deploy()

    def run(self, steps):
        taken = 0
        while taken < steps:
            [name] = self.random.choices(list(self.weights), list(self.weights.values()))
            if said := getattr(
                self, f"step_{name}"
            )():  # A step that does not apply is not counted.
                taken += 1
                self.counts[name] += 1
                print(f"{taken:4} {name}: {said}", flush=True)
                self.users.check()
        self.finish_all()

    def finish_all(self):
        self.set_paused(False)
        for work in self.users.live:
            self.users.finish(work)
        self.users.check()

    # What the admin does.

    def step_edit(self):
        env = self.random.choice(self.envs)
        env.version = next(self.numbers)
        return f"{env.name}, {self.save_and_deploy()}"

    def step_rename_env(self):
        env = self.random.choice(self.envs)
        name = self.new_name("env", env.earlier_name)
        env.name, env.earlier_name = name, env.name
        return f"{env.earlier_name} to {env.name}, {self.save_and_deploy()}"

    def step_rename_arch(self):
        arch = self.new_name("arch", self.earlier_arch)
        self.arch, self.earlier_arch = arch, self.arch
        return f"{self.earlier_arch} to {self.arch}, {self.save_and_deploy()}"

    def step_new_default(self):
        self.envs.reverse()
        return len(self.envs) > 1 and f"{self.envs[0].name}, {self.save_and_deploy()}"

    def step_add_or_drop(self):
        if len(self.envs) > 1:
            self.envs.pop(self.random.randrange(2))
        else:
            env = Env(self.new_name("env"), next(self.numbers))
            self.envs.insert(self.random.randrange(2), env)
        return f"now {[env.name for env in self.envs]}, {self.save_and_deploy()}"

    def step_toggle_manual(self):
        env = self.random.choice(self.envs)
        env.manual = not env.manual
        return f"{env.name} {env.manual}, {self.save_and_deploy()}"

    def step_deploy(self):
        return self.save_and_deploy()

    def step_promote(self):
        waiting = [env.name for env in self.envs if "next" in self.versions(env.name)]
        return waiting and self.env_command("promote", self.random.choice(waiting))

    def step_rollback(self):
        release = ["--release"] if self.random.random() < 0.3 else []
        return self.env_command("rollback", self.random.choice(self.envs).name, *release)

    def step_protect(self):
        name = self.random.choice(self.envs).name
        numbers = [version for version in self.versions(name) if version.isdigit()]
        release = ["--release"] if self.random.random() < 0.7 else []
        choice = numbers and f"{name}@{self.random.choice(numbers)}"
        return choice and self.env_command("protect", choice, *release)

    def step_remove(self):
        """Everything that has left the site file, by the env's name or the architecture's."""
        names, left = [env.name for env in self.envs], set()
        for link in self.lab.path(f"{ROOT}/envs").glob("[!.]*"):
            name, _, arch = link.name.rpartition("_")
            left |= {arch} - {self.arch} or {name} - set(names)
        return "; ".join(self.env_command("remove", each, *self.grace()) for each in sorted(left))

    def step_gc(self):
        return self.env_command("gc", *self.grace())

    def step_pause(self):
        """While the partition is down, jobs and builds stay in the queue."""
        if not self.is_paused and self.random.random() < 0.5:
            return None
        self.set_paused(not self.is_paused)
        return "down" if self.is_paused else "up"

    def step_quiet_day(self):
        """All work ends and a day passes, so the admin can clear up."""
        self.finish_all()
        for lease in self.lab.path(f"{ROOT}/generations").glob("*/leases/*/*"):
            os.utime(lease, (0, lease.stat().st_mtime - 86400))
        removed = "remove" in self.weights and self.step_remove()
        return f"{removed}, {self.step_gc()}, {self.step_drift()}"

    def step_lock_out(self):
        if self.is_paused:
            return None
        self.finish_all()  # No job could survive this.
        folder = self.random.choice(["generations", "tools", "envs"])
        self.lab.host("head").check_output(f"chmod o-rwx {ROOT}/{folder}")
        return f"{folder}, {self.step_drift()}, {self.save_and_deploy()}"

    def step_drift(self):
        drift = self.lab.gpuprov("drift", self.lab.site_file, env=self.variables)
        assert drift.returncode in (0, 1), drift.stdout + drift.stderr
        if drift.returncode:
            return drift.stdout.split("\n")[0]
        self.counts["green drifts"] += 1
        user, prove = self.random.choice(USERS), "python -c 'import decimal'"
        for name in ["", *(env.name for env in self.envs)]:
            entered = as_user(self.lab, self.random.choice(NODES), user)(
                f"source activate_gpu_env {name} && {prove}"
            )
            if entered.rc:
                raise BrokenPromiseError(f"drift is green, but {name}: {entered.stderr}")
        wait = "" if self.is_paused else "--wait"
        job = self.users.shell[user](f"submit_gpu_job {prove} --n_gpus 0 --n_threads 1 {wait}")
        if job.rc:
            raise BrokenPromiseError(f"drift is green, but a job failed: {job.stdout}{job.stderr}")
        return "green"

    # What the users do.

    def step_start(self):
        if len(self.users.live) >= _MOST_WORK:
            return None
        how = self.random.choice(["submit", "submit", "inherit", "inherit", "by name", "loop"])
        name = self.random.choice(self.envs).name
        versions = self.versions(name)
        if how == "by name":  # Nothing checks such a job, so its user has to.
            if not self.lab.path(f"{ROOT}/envs/{name}_{self.mapped_arch()}").exists():
                return None
        elif versions and "promote" in self.weights and self.random.random() < 0.4:
            name += f"@{self.random.choice(versions)}"
        elif self.random.random() < 0.2:
            name = ""
        work = self.users.start(self.random.choice(USERS), how, name)
        return f"{work.user} {work.how}" if work else f"{how} {name} was refused"

    def step_chain(self):
        running = self.users.running()
        return running and self.users.chain(self.random.choice(running)).how

    def step_requeue(self):
        if running := self.users.running():
            self.users.requeue(work := self.random.choice(running))
            return work.how
        return None

    def step_finish(self):
        able = [w for w in self.users.live if not (self.is_paused and w.job) or w.says("started")]
        if able:
            self.users.finish(work := self.random.choice(able))
            return work.how
        return None

    # The means.

    def new_name(self, kind, earlier=None):
        return earlier if earlier and self.random.random() < 0.4 else f"{kind}{next(self.numbers)}"

    def grace(self):
        """Mostly none, which leaves the jobs nothing but the evidence of their use."""
        return ["--older-than=0"] if self.random.random() < 0.85 else []

    def versions(self, name):
        folder = self.lab.path(f"{ROOT}/generations/{name}_{self.arch}")
        return sorted(path.parents[1].name for path in folder.glob("*/.gpuprov/generation.json"))

    def mapped_arch(self):
        return as_user(self.lab, NODES[0], USERS[0])(f"{ROOT}/libexec/node_arch").stdout.strip()

    def set_paused(self, is_paused):
        self.is_paused = is_paused
        state = "DOWN" if is_paused else "UP"
        self.lab.slurm("scontrol", "update", "PartitionName=gpu", f"State={state}")

    def env_command(self, verb, *arguments):
        done = self.lab.gpuprov("env", verb, self.lab.site_file, *arguments, env=self.variables)
        said = done.stdout + done.stderr
        assert "Traceback" not in said, said
        assert verb != "gc" or done.returncode == 0, said
        self.counts["generations removed"] += said.count(": removed")
        self.counts["envs withdrawn"] += said.count(": withdrawn")
        self.counts["generations kept for a user"] += said.count("used it")
        changes = [line for line in said.splitlines() if "kept, as" not in line]
        return " / ".join([*arguments, *changes]) or "nothing"

    def save_and_deploy(self):
        """While the partition is down, the controller dies once a build is queued."""
        envs = {}
        for env in self.envs:
            text = f"dependencies: [python=3.11]\nvariables: {{VERSION: '{env.version}'}}\n"
            (self.lab.folder / f"{env.name}.yaml").write_text(text)
            envs[env.name] = {"file": f"{env.name}.yaml"}
            envs[env.name] |= {"publish": "manual"} if env.manual else {}
        write_site(self.lab, site_text(self.arch, envs))
        command = "pyinfra", "-y", self.lab.inventory, self.deploy_file
        with self.lab.popen(*command, env=self.variables) as deploy:
            output = ""
            for line in deploy.stdout:
                output += line
                if self.is_paused and "queued as job" in line:
                    deploy.kill()
                    self.counts["builds left in the queue"] += 1
                    eventually(lambda: not any(self.lab.path(f"{ROOT}/state").glob("*.lock")))
                    return "left a build in the queue"
        assert deploy.returncode == 0, output
        self.counts["builds"] += (built := output.count(", built on"))
        return f"{built} built, {output.count('took over')} renamed"
