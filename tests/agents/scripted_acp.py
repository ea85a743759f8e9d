"""An ACP agent that follows a script, written without the library: python scripted_acp.py SCRIPT LOG

SCRIPT maps a method to what is done on it: requests and notifications to send, then a result or an error.
LOG gets every message that arrives.
"""

import json
import sys
from pathlib import Path

DEFAULTS = {
    "initialize": [{"result": {"protocolVersion": 1}}],
    "session/new": [{"result": {"sessionId": "s"}}],
    "session/set_config_option": [{"result": {"configOptions": []}}],
}


def update(kind, **fields):
    return {
        "method": "session/update",
        "params": {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}},
    }


def ask(method, **params):
    return {"id": "ask", "method": method, "params": {"sessionId": "s", **params}}


def end(reason="end_turn", **more):
    return {"result": {"stopReason": reason, **more}}


def error(code, message):
    return {"error": {"code": code, "message": message}}


def serve(script, log):
    def receive():
        line = sys.stdin.readline()
        log.write(line)
        return line and json.loads(line)

    while request := receive():
        for step in script[request["method"]]:
            if "exit" in step:
                sys.exit(step["exit"])
            address = {} if "method" in step else {"id": request["id"]}
            print(json.dumps({"jsonrpc": "2.0", **address, **step}), flush=True)
            if "id" in step:
                receive()


if __name__ == "__main__":
    with open(sys.argv[2], "w", buffering=1) as received:
        serve(DEFAULTS | json.loads(Path(sys.argv[1]).read_text()), received)
