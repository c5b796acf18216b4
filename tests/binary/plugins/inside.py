"""What the binary looks like to a plug-in."""

import importlib
import io
import subprocess

from PIL import Image

from labhand.agent.sdk import Answer, Data, Host, command

WANTED = """
    csv decimal email.mime.text hmac http.client logging.handlers sqlite3 statistics urllib.request
    uuid xml.etree.ElementTree zipfile zoneinfo msgspec re2 serial mcp labhand.relay
"""


class Inside(Data):
    missing: list[str]
    pictures: list[str]
    environment: list[str]


@command(cannot_prove="Anything.", proves="Nothing.")
async def inside(host: Host) -> Answer[Inside]:
    missing = [name for name in WANTED.split() if not can_import(name)]
    return Answer("Looked.", Inside(missing, [scaled("PNG"), scaled("JPEG")], child_environment()))


def can_import(name):
    try:
        return bool(importlib.import_module(name))
    except ImportError:
        return False


def scaled(form):
    picture = io.BytesIO()
    Image.new("RGB", (64, 64)).resize((8, 8)).save(picture, form)
    opened = Image.open(picture)
    opened.load()
    return opened.format


def child_environment():
    return subprocess.check_output(["/usr/bin/env"], text=True).splitlines()
