"""A project that is run among the hosts of `small_internet`."""

import json
import re
import shlex

from network import small_internet

CURL = "curl -fsS -m 20"
DIRECT = f"{CURL} --noproxy '*'"
"""curl as a program that ignores the proxy variables."""
FORCED = f"{CURL} --noproxy ''"
"""curl as a program that ignores NO_PROXY."""


class Online:
    """A project on a machine whose only network is the small internet."""

    def __init__(self, project):
        self.project, self.folder = project, project.base / "internet"
        self.under = small_internet.inside(self.folder)
        project.env["CURL_CA_BUNDLE"] = project.env["SSL_CERT_FILE"] = str(self.folder / "cert.pem")

    def shearpin(self, *args, **where):
        return self.project.shearpin(*args, under=self.under, **where)

    def write_spec(self, network, **keys):
        keys = {"goal": "Fix it", "done": "true", **keys} | ({} if network is None else {"network": network})
        self.project.commit({"loop.toml": "".join(f"{key} = {json.dumps(keys[key])}\n" for key in keys)})

    def attempt(self, network, scripts, env=None, **keys):
        """Run the scripts in a check, with `judge`. Return those that worked, and the advice."""
        log, worked = self.project.out / "log", self.project.out / "worked"
        lines = (
            f"({script}) >> {log} 2>&1 && echo {shlex.quote(name)} >> {worked}"
            for name, script in scripts.items()
        )
        worked.write_text("")
        (self.project.base / "home/attempts.sh").write_text("\n".join(lines) + "\ntrue")
        self.write_spec(network, done="sh $HOME/attempts.sh", **keys)
        judged = self.shearpin("judge", "--json", env=env)
        assert judged.code == 0, judged.out + judged.err
        advice = [finding["message"] for finding in judged.json["findings"] if finding["rule"] == "sandbox"]
        return set(worked.read_text().splitlines()), advice

    @property
    def log(self):
        return (self.project.out / "log").read_text()

    @property
    def seen(self):
        return small_internet.read_seen(self.folder)


def list_lines(messages):
    """Return the value of `network` in each line that a message offers."""
    return [json.loads(line) for message in messages for line in re.findall(r"network = (\[.*\])$", message)]
