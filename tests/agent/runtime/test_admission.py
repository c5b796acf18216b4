from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from labhand.agent.runtime.admission import Admission, Repeated
from labhand.protocol.messages import Caller, Request
from labhand.protocol.problems import Refused

REQUESTS = st.lists(
    st.tuples(
        st.sampled_from(["here", "there"]), st.sampled_from(["now", "old"]), st.integers(0, 50)
    ),
    min_size=1,
    max_size=6,
)


@given(requests=REQUESTS, deliveries=st.lists(st.tuples(st.integers(0, 5), st.integers(0, 10))))
def test_exactly_the_first_timely_copy_of_a_request_for_this_boot_runs(requests, deliveries):
    admission, now, ran, expected = Admission("here", "now"), 0, [], []
    for number, delay in deliveries:
        number %= len(requests)
        host, boot_id, expires = requests[number]
        now += delay
        if (host, boot_id) == ("here", "now") and now < expires and number not in expected:
            expected.append(number)
        request = Request(
            host=host,
            relay="r",
            id=str(number),
            boot_id=boot_id,
            expires=expires,
            caller=Caller("human", "ann"),
            command="c",
        )
        with suppress(Refused, Repeated):
            admission.admit(request, now)
            ran.append(number)
    assert ran == expected
