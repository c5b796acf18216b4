"""Asking several questions at once, when one may fail and the others still count."""

from collections.abc import Awaitable
from typing import TypeVar

from labhand.agent.sdk import Problem

_Reply = TypeVar("_Reply")


async def or_problem(question: Awaitable[_Reply]) -> _Reply | Problem:
    try:
        return await question
    except Problem as problem:
        return problem


def required(reply: _Reply | Problem) -> _Reply:
    if isinstance(reply, Problem):
        raise reply
    return reply


def optional(reply: _Reply | Problem) -> _Reply | None:
    return None if isinstance(reply, Problem) else reply
