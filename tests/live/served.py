"""A real `shearpin serve`, and a client for it that is no browser."""

import http.client
import json
import re
import subprocess
from urllib.parse import urlsplit


class Served:
    def __init__(self, project):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(
            ["shearpin", "serve"], cwd=project.base, env=project.env, start_new_session=True, **pipes
        )
        project.started.append(self.process)
        self.address = self._read_address()
        self.port, self.secret = urlsplit(self.address).port, ""

    def _read_address(self):
        line = self.process.stdout.readline().decode().strip()
        assert line, self.process.stderr.read().decode()
        return line

    def press_enter(self):
        """Returns the new address."""
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()
        return self._read_address()

    def log_in(self):
        _, page = self.request("/?" + urlsplit(self.press_enter()).query)
        self.secret = re.search('data-secret="([^"]+)"', page)[1]

    def request(self, path, body=None, **headers):
        """Returns the status and the text."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        headers = {"Authorization": f"Bearer {self.secret}"} | headers
        connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        result = response.status, response.read().decode()
        connection.close()
        return result

    def act(self, name, action, **fields):
        status, text = self.request(f"/api/{name}/actions", {"action": action, **fields})
        return status, json.loads(text)["message"]
