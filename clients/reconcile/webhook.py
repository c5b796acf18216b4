"""Posting to a Slack-compatible incoming webhook. Its URL is a secret, so no error quotes it."""

import asyncio

import httpx2

_PAUSES_S = (0.5, 1.5)
_LONGEST_PAUSE_S = 30
_TIMEOUT_S = 10


class Undelivered(Exception):
    def __init__(self, cause: str, *, may_pass: bool = True, retry_after_s: int = 0) -> None:
        super().__init__(cause)
        self.may_pass = may_pass
        self.retry_after_s = retry_after_s


async def post(url: str, text: str) -> None:
    async with httpx2.AsyncClient(timeout=None) as client:
        for pause_s in _PAUSES_S:
            try:
                return await _post_once(client, url, text)
            except Undelivered as failure:
                if not failure.may_pass or failure.retry_after_s > _LONGEST_PAUSE_S:
                    raise
                await asyncio.sleep(max(pause_s, failure.retry_after_s))
        return await _post_once(client, url, text)


async def _post_once(client: httpx2.AsyncClient, url: str, text: str) -> None:
    payload = {"text": text, "link_names": False, "unfurl_links": False, "unfurl_media": False}
    try:
        async with asyncio.timeout(_TIMEOUT_S), client.stream("POST", url, json=payload) as reply:
            status, retry_after = reply.status_code, reply.headers.get("Retry-After", "")
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        raise Undelivered(f"it could not be reached ({type(error).__name__})") from None
    if not 200 <= status < 300:
        raise Undelivered(
            f"it answered {status}",
            may_pass=status in (408, 429) or status >= 500,
            retry_after_s=int(retry_after[:9]) if retry_after.isdecimal() else 0,
        )
