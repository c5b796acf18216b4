from datetime import timedelta
from typing import Annotated

from labhand.agent.sdk import Answer, Data, about, command
from labhand.agent.sdk.records import Booking
from labhand.protocol.results import utc_text


class Reserved(Data):
    holder: str | None
    until: str | None


@command(
    cannot_prove="That nobody touches the box by hand or with plain adb.",
    proves="Until it expires, others' writes to the box and its console are refused; reads go on. "
    "Call again to renew.",
    effect="write",
)
async def reserve_device(
    booking: Booking,
    minutes: Annotated[float, about("0 releases it", ge=0, le=7 * 24 * 60)] = 30,
    reason: Annotated[str, about("Shown to others", max_length=200)] = "",
) -> Answer[Reserved]:
    if minutes == 0:
        booking.release()
        return Answer(f"{booking.name} is not reserved.", Reserved(None, None))
    reservation = booking.reserve(timedelta(minutes=minutes), reason)
    return Answer(
        f"{booking.name} is reserved for {reservation}.",
        Reserved(reservation.holder, utc_text(reservation.until)),
    )
