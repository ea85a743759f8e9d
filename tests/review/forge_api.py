"""As much of GitHub's and GitLab's APIs as their clients need to open and update a draft.

`python forge_api.py LOG COMMAND…` serves them on loopback while COMMAND runs. LOG keeps each request.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

PORT = 8472
GITHUB_DRAFT = "http://github.localhost/acme/shop/pull/7"
GITLAB_DRAFT = "https://gitlab.localhost/acme/shop/-/merge_requests/7"
REPOSITORY = {"id": "R1", "name": "shop", "owner": {"login": "acme"}, "defaultBranchRef": {"name": "main"}}
PROJECT = {
    "id": 1,
    "name": "shop",
    "path": "shop",
    "path_with_namespace": "acme/shop",
    "default_branch": "main",
    "http_url_to_repo": "https://gitlab.localhost/acme/shop.git",
    "merge_requests_enabled": True,
    "merge_requests_access_level": "enabled",
}


def requests(log):
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def drafts(log):
    """What each request to open one asked for."""
    bodies = [request["body"] for request in requests(log) if request["body"]]
    on_github = [
        body["variables"]["input"] for body in bodies if "createPullRequest" in body.get("query", "")
    ]
    return on_github + [body for body in bodies if "source_branch" in body]


def descriptions(log):
    """Each description that the draft has had."""
    refused = drafts(log)[1:]
    bodies = [request["body"] for request in requests(log) if request["body"]]
    bodies = bodies[:1] + [body for body in bodies[1:] if body not in refused]
    inputs = [body.get("variables", {}).get("input", body) for body in bodies]
    return [text for fields in inputs if (text := fields.get("body") or fields.get("description"))]


def github(query, opened, description):
    if "createPullRequest" in query:
        return {"createPullRequest": {"pullRequest": {"id": "P7", "url": GITHUB_DRAFT}}}
    if "updatePullRequest" in query:
        return {"updatePullRequest": {"__typename": "UpdatePullRequestPayload"}}
    draft = {"id": "P7", "number": 7, "url": GITHUB_DRAFT, "state": "OPEN", "body": description}
    if "pullRequests(" in query:
        known = ("headRefName", "baseRefName")
        return {"repository": {"pullRequests": {"nodes": [draft | {k: d[k] for k in known} for d in opened]}}}
    if "projectItems" in query and "body" not in query:
        return {"repository": {"pullRequest": {"projectItems": {"nodes": []}}}}
    if "pullRequest(" in query:
        return {"repository": {"pullRequest": draft}}
    return {"repository": REPOSITORY | {"viewerPermission": "WRITE"}}


def gitlab(method, path, opened, description):
    draft = {"id": 7, "iid": 7, "state": "opened", "web_url": GITLAB_DRAFT, "description": description}
    draft["author"] = {"username": "ann"}
    if path.endswith("/merge_requests/7"):
        return 200, draft
    if method == "GET" and path.endswith("/merge_requests"):
        return 200, [draft] if opened else []
    if method == "POST" and path.endswith("/merge_requests"):
        if opened:
            return 409, {"message": ["Another open merge request already exists for this source branch: !7"]}
        return 201, draft
    if path.endswith("/projects/acme%2Fshop"):
        return 200, PROJECT
    if path.endswith("/pipelines/latest"):
        return 200, {"id": 1, "project_id": 1, "status": os.environ["PIPELINE"]}
    if path.endswith("/jobs"):
        return 200, [{"id": 1, "name": "lint", "stage": "test", "status": "success"}]
    return 404, {"message": "404 Not Found"}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        log, path = self.server.log, urlsplit(self.path).path
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        opened, description = drafts(log), ["", *descriptions(log)][-1]
        with open(log, "a") as file:
            print(json.dumps({"method": self.command, "path": path, "body": body}), file=file)
        is_github = path == "/graphql"
        status, reply = (
            (200, {"data": github(body["query"], opened, description)})
            if is_github
            else gitlab(self.command, path, opened, description)
        )
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", PORT), Handler) as server:
        server.log = Path(sys.argv[1])
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sys.exit(subprocess.call(sys.argv[2:]))
