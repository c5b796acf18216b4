"""Slack's Web API and Socket Mode on loopback, as far as the bot uses them."""

import asyncio
import itertools
import json
import threading

from aiohttp import web

from support.processes import wait_for

BOT, TEAM = "UBOT", "THOME"
BOT_TOKEN, APP_TOKEN = "xoxb-mock", "xapp-mock"


def member(user, email=None, **fields):
    profile = {"email": email} if email else {}
    return {"id": user, "team_id": TEAM, "is_email_confirmed": True, "profile": profile} | fields


class MockSlack:
    def __init__(self, *members):
        self.members = {each["id"]: each for each in members}
        self.messages, self.whispers, self.files, self.calls = [], [], [], []
        self.acknowledged = set()
        self.trouble = {}
        """By method: what its next call gets, which is `ratelimited` or another error."""
        self.socket = None
        self._uploads = {}
        self._numbers = itertools.count(1)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        app = web.Application()
        app.router.add_route("*", "/api/{method}", self._api)
        app.router.add_post("/upload/{id}", self._upload)
        app.router.add_get("/socket", self._serve_socket)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        self._thread.start()
        self._await(self._runner.setup())
        self._await(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"http://{self.address}/api/"
        return self

    def __exit__(self, *_):
        self._await(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def write(self, user, text, under=None, **fields):
        """A message of which the bot is not told: in a new channel, or in another's thread."""
        place = {"channel": f"C{next(self._numbers)}"}
        if under:
            place = {"channel": under["channel"], "thread_ts": under.get("thread_ts", under["ts"])}
        message = {"user": user, "text": text, "ts": f"{next(self._numbers)}.000100"}
        self.messages.append(message := message | place | fields)
        return message

    def mention(self, user, text, under=None, **fields):
        message = self.write(user, f"<@{BOT}> {text}", under, **fields)
        self.deliver(message, "app_mention")
        return message

    def deliver(self, message, kind, **outer):
        event = message | {"type": kind}
        self._send("events_api", {"type": "event_callback", "event": event} | outer)

    def press(self, user, message, label):
        buttons = message["blocks"][-1]["elements"]
        action = next(button for button in buttons if button["text"]["text"] == label)
        where = {"channel": {"id": message["channel"]}, "message": message}
        pressed = {"type": "block_actions", "user": {"id": user}, "actions": [action]}
        self._send("interactive", pressed | where)

    def replies(self, to):
        thread = (BOT, to["channel"], to.get("thread_ts", to["ts"]))
        return [m for m in self.messages if (m["user"], m["channel"], m.get("thread_ts")) == thread]

    def reply(self, to, holding):
        """Waits for it."""
        try:
            return wait_for(lambda: [m for m in self.replies(to) if holding in m["text"]])[0]
        except AssertionError:
            raise AssertionError(f"no {holding!r} in {self.replies(to)}") from None

    def _send(self, kind, payload):
        name = f"envelope-{next(self._numbers)}"
        payload = {"team_id": TEAM, "team": {"id": TEAM}} | payload
        self._await(self.socket.send_json({"envelope_id": name, "type": kind, "payload": payload}))
        wait_for(lambda: name in self.acknowledged, "the acknowledgement")

    def _await(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _serve_socket(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.socket = socket
        async for frame in socket:
            self.acknowledged.add(frame.json()["envelope_id"])
        return socket

    async def _upload(self, request):
        self._uploads[request.match_info["id"]]["content"] = await request.read()
        return web.Response(text="OK")

    async def _api(self, request):
        method, is_json = request.match_info["method"], request.content_type == "application/json"
        given = dict(request.query) | dict(await (request.json() if is_json else request.post()))
        self.calls.append((method, given))
        error = self.trouble.pop(method, None)
        wanted = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {wanted}":
            error = "invalid_auth"
        sections = [block["text"]["text"] for block in given.get("blocks", []) if "text" in block]
        if len(given.get("text", "")) > 4000 or any(len(text) > 3000 for text in sections):
            error = "msg_too_long"
        if error:
            limited = {"status": 429, "headers": {"Retry-After": "0"}}
            refusal = {"ok": False, "error": error}
            return web.json_response(refusal, **limited if error == "ratelimited" else {})
        return web.json_response({"ok": True} | self._answer(method, given))

    def _answer(self, method, given):
        match method:
            case "auth.test":
                return {"team_id": TEAM, "user_id": BOT, "bot_id": "BBOT"}
            case "apps.connections.open":
                return {"url": f"ws://{self.address}/socket"}
            case "users.info":
                return {"user": self.members[given["user"]]}
            case "conversations.replies":
                thread = [m for m in self.messages if m.get("thread_ts", m["ts"]) == given["ts"]]
                earlier = [m for m in thread if float(m["ts"]) < float(given["latest"])]
                start = int(given.get("cursor", 0))
                end = start + int(given["limit"])
                more = {"next_cursor": str(end) if end < len(earlier) else ""}
                return {"messages": earlier[start:end], "response_metadata": more}
            case "chat.postMessage":
                return {"ts": self.write(BOT, **given)["ts"]}
            case "chat.update":
                next(m for m in self.messages if m["ts"] == given["ts"]).update(given)
            case "chat.postEphemeral":
                self.whispers.append(given)
            case "files.getUploadURLExternal":
                self._uploads[name := f"F{next(self._numbers)}"] = {"name": given["filename"]}
                return {"file_id": name, "upload_url": f"http://{self.address}/upload/{name}"}
            case "files.completeUploadExternal":
                files = json.loads(given["files"])
                self.files += [given | self._uploads[file["id"]] for file in files]
                return {"files": files}
            case _:
                return {"ok": False, "error": "unknown_method"}
        return {}
