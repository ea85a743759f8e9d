"""This module lists the containers that mount the user's checkout, or that Compose started from it.

A container's own processes show neither the checkout's path nor the published port, so the engine is asked.
"""

import json
import os
import re
import subprocess
from collections.abc import Collection
from pathlib import Path

from shearpin.core.lenient_json import JsonObject
from shearpin.core.regex import compile_lazily
from shearpin.system.dev_servers.server import Server

_ANSWER_SECONDS = 10
# An engine is asked only while one of its processes runs. Asking costs time, and can start the engine.
_ENGINE_PROCESSES = {
    "docker": compile_lazily(r"dockerd|com\.docker|OrbStack|limactl"),
    "podman": compile_lazily(r"conmon|gvproxy"),
}
_COMPOSE_FOLDER_LABEL = "com.docker.compose.project.working_dir"
# Docker Desktop can put this prefix before the path of a folder on the host.
_DESKTOP_PREFIX = "/host_mnt"


def list_servers(checkout: Path, process_names: Collection[str]) -> list[Server]:
    """Return a server for each published port of each container that uses the checkout."""
    servers = []
    for engine, engine_process in _ENGINE_PROCESSES.items():
        if not any(engine_process.match(name) for name in process_names):
            continue
        for container in _inspect_running_containers(engine):
            if _uses_checkout(container, checkout):
                servers += [_describe_server(container, port) for port in _list_ports(container)]
    return servers


def _inspect_running_containers(engine: str) -> list[JsonObject]:
    ids = _ask_engine(engine, "ps", "--quiet").split()
    if not ids:
        return []
    try:
        return [JsonObject(item) for item in json.loads(_ask_engine(engine, "container", "inspect", *ids))]
    except ValueError:
        return []


def _ask_engine(*command: str) -> str:
    """Return what the command prints. Its status is ignored, since `inspect` fails if one container has just ended."""
    try:
        process = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ANSWER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(process.stdout)


def _uses_checkout(container: JsonObject, checkout: Path) -> bool:
    # Compose may have built the checkout's files into the image, in which case there is no mount.
    compose_folder = container["Config"]["Labels"].text(_COMPOSE_FOLDER_LABEL)
    mounted_paths = [
        mount.text("Source").removeprefix(_DESKTOP_PREFIX) for mount in container.objects("Mounts")
    ]
    for path in filter(os.path.isabs, [compose_folder, *mounted_paths]):
        real_path = Path(os.path.realpath(path))
        if real_path.is_relative_to(checkout) or checkout.is_relative_to(real_path):
            return True
    return False


def _list_ports(container: JsonObject) -> set[int]:
    """Return the TCP ports of this machine that lead to the container."""
    if container["HostConfig"].text("NetworkMode") == "host":
        # Such a container publishes nothing, so the ports that its image declares are used.
        exposed_ports = container["Config"]["ExposedPorts"].names()
        numbers = [name.removesuffix("/tcp") for name in exposed_ports]
    else:
        published = container["NetworkSettings"]["Ports"]
        tcp_ports = [name for name in published.names() if name.endswith("/tcp")]
        numbers = [binding.text("HostPort") for name in tcp_ports for binding in published.objects(name)]
    return {int(number) for number in numbers if number.isdecimal()}


def _describe_server(container: JsonObject, port: int) -> Server:
    image = container["Config"].text("Image")
    # The registry's host is left out of the name, or every image on `docker.io` would look like Docker itself.
    name_without_host = re.sub(r"^[^/]*[.:][^/]*/", "", image)
    return Server(
        port,
        owner=f"container {container.text('Name').removeprefix('/')}",
        command=image,
        program_name=name_without_host.lower(),
    )
