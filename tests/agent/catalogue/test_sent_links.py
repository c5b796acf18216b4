from support.web import web_server

APP = "com.example.tv"


def test_it_is_withheld_without_a_catalogue(lab):
    assert "sent_links" not in lab.tools()
    assert "no [catalogue]" in lab.call("sent_links", package=APP)["summary"]


def test_it_pages_searches_and_follows_the_file(start_lab):
    lab = start_lab("empty", '[catalogue]\nfile = "links.csv"')
    assert lab.call("sent_links", package=APP)["error"]["code"] == "bad_catalogue"

    file = lab.config.with_name("links.csv")
    rows = "".join(f"{APP};exampletv://watch/{n}?token=s3cret;Film {n}\n" for n in range(300))
    file.write_text(f"Package;URI;Title\n{rows}com.example.radio;radio://1;\n")
    uris, cursor = [], None
    while cursor or not uris:
        page = lab.call("sent_links", package=APP, cursor=cursor)
        uris += [link["uri"] for link in page["data"]["links"]]
        cursor = page.get("next_cursor")
    assert uris == [f"exampletv://watch/{n}?token=***" for n in range(300)]
    assert lab.call("sent_links", package=APP, cursor="300")["error"]["code"] == "bad_cursor"

    found = lab.call("sent_links", package=APP, text="film 299")["data"]["links"]
    assert found == [{"uri": "exampletv://watch/299?token=***", "title": "Film 299"}]
    assert lab.call("sent_links", package=APP, text="s3c")["data"]["total"] == 0
    assert (
        "Similar packages: com.example.radio" in lab.call("sent_links", package="radio")["summary"]
    )

    file.write_text(f"package,uri\n{APP},exampletv://new\n")
    assert lab.call("sent_links", package=APP)["data"]["links"] == [{"uri": "exampletv://new"}]


def test_an_old_copy_is_served_as_old_while_the_url_fails(start_lab):
    with web_server(b'[{"package": "com.example.tv", "uri": "exampletv://1"}]') as web:
        lab = start_lab("empty", f'[catalogue]\nurl = "{web.url}"\nrefresh_minutes = 0')
        assert "old copy" not in lab.call("sent_links", package=APP)["summary"]
        web.replies.append((503, {}))
        result = lab.call("sent_links", package=APP)
    assert result["data"]["links"] == [{"uri": "exampletv://1"}]
    assert "old copy" in result["summary"]
    assert "answered 503" in result["cannot_prove"][1]
