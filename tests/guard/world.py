"""One loopback server that stands in for the model providers, Discord, Telegram and Slack."""

import asyncio
import itertools
import json
import threading
import time
import zlib
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime

from aiohttp import WSMsgType, web
from guard import model_streams

ROUTES = ("anthropic", "openai", "gemini", "discord", "telegram", "slack")
BOT, OWNER, STRANGER = "900", "1234", "5678"
TELEGRAM_TOKEN = "4242424242:telegram-secret-token"
LIMITS = {"X-RateLimit-Limit": "50", "X-RateLimit-Remaining": "49", "X-RateLimit-Reset-After": "1"}


def user(name):
    return {"id": name, "username": f"user{name}", "discriminator": "0", "avatar": None, "bot": name == BOT}


class World:
    def __init__(self):
        self.requests, self.asked, self.posts, self.edits = [], [], [], []
        self.reply = lambda: model_streams.text("Hello", " there.")
        self.limited, self.pause, self.streaming, self.events = False, 0, 0, 0
        self.answers = []
        """The server gives these responses to the next requests, in place of its usual ones."""
        self.history, self.updates, self.sockets = defaultdict(list), [], []
        self.from_bot, self.close_codes, self.conflicts = [], [], 0
        self._ids, self._polls = itertools.count(1000), 0
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self._servers = []
        self.url = self.serve(self.handle)

    def do(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop).result(60)

    def serve(self, handler, tls=None):
        async def start():
            server = web.Server(handler, handler_cancellation=True, max_line_size=65_536)
            self._servers.append(
                (server, await self.loop.create_server(server, "127.0.0.1", backlog=1024, ssl=tls))
            )
            return f"http{'s' * bool(tls)}://127.0.0.1:{self._servers[-1][1].sockets[0].getsockname()[1]}"

        return self.do(start())

    def close(self):
        async def end():
            for server, listening in self._servers:
                listening.close()
                for connection in server.connections:
                    connection.force_close()
            for task in (tasks := asyncio.all_tasks() - {asyncio.current_task()}):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        self.do(end())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    def texts(self, notices=False):
        return [text for _, text in self.posts if text.startswith("[Shearpin]") == notices]

    def say(self, service, text, by=OWNER, channel="7", **more):
        """Make a person write a message."""
        self.do(self._say(service, text, by, channel, more))

    def drop_sockets(self, code):
        for socket, _ in list(self.sockets):
            self.do(socket.close(code=code))

    async def _say(self, service, text, author, channel, more):
        if service == "telegram":
            sender = {"id": int(author), "is_bot": False, "first_name": "A"}
            message = self._telegram_message(channel, text) | {"from": sender} | more
            self.updates.append({"update_id": next(self._ids), "message": message})
        elif service == "slack":
            message = {"type": "message", "user": author, "text": text, "ts": f"{time.time():.6f}"} | more
            self.history[channel, more.get("thread_ts")].append(message)
            event = {"event": message | {"channel": channel}}
            await self._push({"type": "events_api", "envelope_id": str(next(self._ids)), "payload": event})
        else:
            message = self._discord_message(channel, text, author) | more
            await self._push({"op": 0, "t": "MESSAGE_CREATE", "s": next(self._ids), "d": message})

    async def _push(self, event):
        for _, send in self.sockets:
            await send(event)

    async def handle(self, http):
        http = http.clone(client_max_size=2**26)
        self.requests.append((http.method, http.path_qs, dict(http.headers)))
        if self.answers:
            await http.read()
            return self.answers.pop(0)
        if http.headers.get("Upgrade", "").lower() == "websocket":
            return await self._socket(http)
        if http.path.startswith("/bot"):
            return await self._telegram(http, await _fields(http))
        if http.path.startswith("/api/v"):
            return self._discord(http, await _fields(http))
        if http.path.startswith(("/api/", "/services/")):
            return self._slack(http, await _fields(http))
        endings = {
            "/messages": "anthropic",
            "/completions": "chat",
            "/responses": "responses",
            "Content": "gemini",
        }
        if api := next((api for end, api in endings.items() if http.path.endswith(end)), None):
            return await self._model(http, api)
        return web.Response(body=await http.read(), headers=LIMITS | {"X-Path": http.raw_path})

    async def _model(self, http, api):
        self.asked.append(request := await http.json())
        if not request.get("stream") and ":stream" not in http.path:
            await asyncio.sleep(self.pause)
            return web.json_response(model_streams.whole(api, self.reply(), self.limited), headers=LIMITS)
        response = web.StreamResponse(headers=LIMITS | {"Content-Type": "text/event-stream"})
        await response.prepare(http)
        self.streaming += 1
        try:
            with suppress(ConnectionError):
                for event in model_streams.events(api, self.reply(), self.limited):
                    await response.write(model_streams.server_sent(api, event))
                    self.events += 1
                    await asyncio.sleep(self.pause)
        finally:
            self.streaming -= 1
        return response

    def _discord_message(self, channel, text, author):
        message = {"id": str(next(self._ids)), "channel_id": channel, "content": text, "author": user(author)}
        message |= {
            "timestamp": datetime.now(UTC).isoformat(),
            "edited_timestamp": None,
            "type": 0,
            "tts": False,
        }
        message |= {"attachments": [], "embeds": [], "mentions": [], "mention_roles": [], "pinned": False}
        self.history[channel].append(message := message | {"mention_everyone": False})
        return message

    def _discord(self, http, fields):
        text = fields.get("content") or fields.get("data", {}).get("content", "")
        application = {
            "id": BOT,
            "name": "Bot",
            "description": "",
            "icon": None,
            "verify_key": "",
            "flags": 0,
        }
        match http.method, *http.path.strip("/").lower().split("/")[2:]:
            case "GET", "users", "@me":
                answer = user(BOT)
            case "GET", "oauth2", "applications", "@me":
                answer = application | {
                    "bot_public": False,
                    "bot_require_code_grant": False,
                    "owner": user(OWNER),
                }
            case "GET", "gateway", *_:
                limit = {"total": 1000, "remaining": 1000, "reset_after": 1, "max_concurrency": 1}
                answer = {"url": self.url.replace("http", "ws"), "shards": 1, "session_start_limit": limit}
            case "GET", "channels", channel:
                answer = {"id": channel, "type": 1, "recipients": [user(OWNER)]}
            case "POST", "users", "@me", "channels":
                answer = {"id": "7", "type": 1, "recipients": [user(OWNER)]}
            case "GET", "channels", "403", "messages":
                return _json({"code": 50001, "message": "Missing Access"}, 403)
            case "GET", "channels", channel, "messages":
                answer = [m for m in self.history[channel] if int(m["id"]) > int(fields.get("after", 0))][
                    ::-1
                ]
            case "GET", "webhooks", hook, _:
                answer = {"id": hook, "channel_id": "7"}
            case "POST", "channels", channel, "messages" | "threads":
                self.posts.append((channel, text))
                answer = self._discord_message(channel, text, BOT)
            case "POST", "channels", channel, "messages", message, "crosspost":
                answer = next(each for each in self.history[channel] if each["id"] == message)
            case "POST", "webhooks" | "interactions", *_:
                self.posts.append(("7", text))
                return web.Response(status=204)
            case "PATCH", *_:
                self.edits.append(text)
                answer = {}
            case "POST", "channels", _, "typing":
                return web.Response(status=204)
            case _:
                return _json({"code": 0, "message": "404: Not Found"}, 404)
        return _json(answer)

    def _telegram_message(self, channel, text):
        chat = {"id": 7 if str(channel).startswith("@") else int(channel), "type": "private"}
        return {"message_id": next(self._ids), "date": int(time.time()), "chat": chat, "text": text}

    async def _telegram(self, http, fields):
        method, result = http.path.rpartition("/")[2].lower(), True
        if method == "getme":
            result = {"id": int(BOT), "is_bot": True, "first_name": "Bot", "username": "a_bot"}
        elif method == "getupdates":
            self.updates = [u for u in self.updates if u["update_id"] >= int(fields.get("offset") or 0)]
            self.conflicts, self._polls = self.conflicts + self._polls, self._polls + 1
            try:
                deadline = time.monotonic() + float(fields.get("timeout") or 0)
                while not self.updates and time.monotonic() < deadline:
                    await asyncio.sleep(0.01)
            finally:
                self._polls -= 1
            result = self.updates
        elif method.startswith("edit"):
            self.edits.append(fields["text"])
        elif "chat_id" in fields and method != "sendchataction":
            result = self._telegram_message(
                fields["chat_id"], fields.get("text") or fields.get("caption", "")
            )
            self.posts.append((str(result["chat"]["id"]), result["text"]))
        return _json({"ok": True, "result": result})

    def _slack(self, http, fields):
        method, answer = http.path.rpartition("/")[2], {}
        channel = {"#general": "C7", "general": "C7"}.get(fields.get("channel"), fields.get("channel"))
        if method == "apps.connections.open":
            answer = {"url": self.url.replace("http", "ws") + "/link/?ticket=1"}
        elif method.startswith("conversations."):
            history = self.history[channel, fields.get("ts")]
            answer = {
                "messages": [m for m in history if float(m["ts"]) > float(fields.get("oldest", 0))][::-1]
            }
        elif method == "chat.update":
            self.edits.append(fields["text"])
        elif method != "auth.test":
            self.posts.append((channel, fields.get("text", "")))
            answer = {"channel": channel, "ts": f"{time.time():.6f}"}
        return _json({"ok": True} | answer)

    async def _socket(self, http):
        socket = web.WebSocketResponse()
        await socket.prepare(http)
        deflate = zlib.compressobj() if http.query.get("compress") == "zlib-stream" else None

        async def send(event):
            if deflate is None:
                return await socket.send_json(event)
            data = deflate.compress(json.dumps(event).encode()) + deflate.flush(zlib.Z_SYNC_FLUSH)
            # An event may come in several frames.
            await socket.send_bytes(data[:5])
            return await socket.send_bytes(data[5:])

        slack = http.path.startswith("/link")
        await send({"type": "hello"} if slack else {"op": 10, "d": {"heartbeat_interval": 41_250}})
        self.sockets += [(socket, send)] * slack
        try:
            async for frame in socket:
                self.from_bot.append(event := json.loads(frame.data) if frame.type == WSMsgType.TEXT else {})
                if event.get("op") == 1:
                    await send({"op": 11})
                elif event.get("op") in (2, 6):
                    ready = {
                        "v": 10,
                        "user": user(BOT),
                        "guilds": [],
                        "session_id": "s",
                        "application": {"id": BOT, "flags": 0},
                    }
                    ready["resume_gateway_url"] = self.url.replace("http", "ws")
                    await send({"op": 0, "s": 1, "t": "READY" if event["op"] == 2 else "RESUMED", "d": ready})
                    self.sockets.append((socket, send))
        finally:
            self.sockets = [each for each in self.sockets if each[0] is not socket]
            self.close_codes.append(socket.close_code)
        return socket


async def _fields(http):
    fields = dict(http.query)
    if http.content_type == "application/json" and await http.read():
        return fields | await http.json()
    fields |= await http.post()
    return fields | json.loads(fields.get("payload_json", "{}"))


def _json(value, status=200):
    return web.Response(
        status=status, body=json.dumps(value).encode(), headers=LIMITS | {"Content-Type": "application/json"}
    )
