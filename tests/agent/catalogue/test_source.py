import pytest

from labhand.agent.catalogue.links import SentLink
from labhand.agent.catalogue.source import CatalogueSource
from labhand.protocol.problems import SetupError
from support.processes import free_port
from support.web import web_server

CSV = b"package,uri\na.b,x://1\n"


def test_a_url_gets_the_token_and_a_redirect_does_not():
    with web_server() as first, web_server(CSV) as second:
        first.replies.append((302, {"Location": second.url}))
        assert CatalogueSource(first.url, "t0ken").load() == [SentLink("a.b", "x://1")]
    assert first.requests[0]["Authorization"] == "Bearer t0ken"
    assert "Authorization" not in second.requests[0]


@pytest.mark.parametrize(
    ("reply", "message"),
    [((401, {}), "answered 401. Check the token"), ((200, {"Content-Length": 99}), "cut short")],
)
def test_a_failed_fetch_says_why_and_keeps_secrets(reply, message):
    with web_server(CSV) as web:
        web.replies.append(reply)
        with pytest.raises(SetupError, match=message) as refusal:
            CatalogueSource(f"{web.url}/links?key=s3cret").load()
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("http://127.0.0.1:{}/?s3cret", "Connection refused"),
        ("http://ann:s3cret@127.0.0.1:{}/", "bearer token instead"),
        ("http://127.0.0.1:{}/?s3cret and more", "InvalidURL"),
    ],
)
def test_a_url_that_cannot_be_asked(url, message):
    with pytest.raises(SetupError, match=message) as refusal:
        CatalogueSource(url.format(free_port())).load()
    assert "s3cret" not in str(refusal.value)
