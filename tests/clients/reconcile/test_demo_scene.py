import asyncio

from labhand.clients.demo.drift import dropped_scheme


def test_the_demo_finds_exactly_what_the_update_broke(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    asyncio.run(dropped_scheme())
    _, before, after = capsys.readouterr().out.split("$ labhand reconcile")
    assert "none is rejected on the 3 boxes" in before
    report, history = after.split("> device_history")
    assert "com.example.tv 5.0, 2 links on 2 boxes" in report
    assert "Boxes: demo-lab/kitchen, demo-lab/lobby" in report
    links = [line.split()[0] for line in report.splitlines() if "the app accepts" in line]
    assert links == ["exampletv://watch/42", "exampletv://watch/77"]
    assert "filters_lost" in history
