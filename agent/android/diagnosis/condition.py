"""Rules on the box itself. Many boxes sleep or run low and are fine, so these come last."""

from msgspec.structs import replace

from labhand.agent.android.diagnosis.facts import Facts, Finding, Observed
from labhand.agent.android.health import Storage
from labhand.agent.android.screen import is_asleep

_NO_SPACE = ("ENOSPC", "No space left", "SQLiteFullException", "disk is full")
_FREE_SPACE = "Free some space on the box, then repeat the launch."


def for_lack_of_space(facts: Facts, crash: Finding) -> Finding:
    """A crash whose root cause is the box's storage."""
    storage = facts.storage
    lacked_space = any(words in line for line in crash.evidence for words in _NO_SPACE)
    if not (storage and storage.is_low and crash.cause == "crashed" and lacked_space):
        return crash
    return replace(
        crash,
        cause="storage_full",
        summary=f"{_free(storage)} {crash.summary}",
        next_step=_FREE_SPACE,
        evidence=[f"df: {storage.line}", *crash.evidence],
    )


def storage_full(facts: Facts) -> Finding | None:
    storage = facts.storage
    if not (storage and storage.is_full):
        return None
    limits = ["Nothing shows that the app itself failed to write."]
    return Finding("storage_full", _free(storage), _FREE_SPACE, [f"df: {storage.line}"], limits)


def asleep(facts: Facts) -> Finding | None:
    if not is_asleep(facts.wakefulness):
        return None
    return Finding(
        "asleep",
        "The box is asleep, so whatever is launched stays off the screen.",
        "Wake it, with press_keys WAKEUP or its remote, then repeat the launch.",
        [f"dumpsys power: mWakefulness={facts.wakefulness}"],
        ["It may have gone to sleep after the launch that failed."],
    )


def besides(facts: Facts, finding: Finding) -> list[str]:
    """What else is wrong with the box, for someone who will now try again."""
    remarks = []
    if facts.storage and facts.storage.is_low and finding.cause != "storage_full":
        remarks.append(_free(facts.storage))
    if is_asleep(facts.wakefulness) and finding.cause != "asleep":
        remarks.append("The box is also asleep.")
    return remarks


def observed(facts: Facts) -> Observed:
    seen = Observed()
    if facts.wakefulness == "Dreaming":
        seen.remarks.append("The screen saver is on.")
    elif facts.in_front:
        seen.remarks.append(f"{facts.in_front} is in front.")
    return seen


def _free(storage: Storage) -> str:
    return f"The box's storage has only {storage.free_mb} MB free."
