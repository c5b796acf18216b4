import os

from support.processes import run


def test_the_demo_finds_exactly_what_the_update_broke():
    scene = "import asyncio, labhand.clients.demo.drift as d; asyncio.run(d.dropped_scheme())"
    done = run("python", "-c", scene, env=os.environ | {"COLUMNS": "200"})
    _, before, after = done.stdout.split("$ labhand reconcile")
    assert "none is rejected on the 3 boxes" in before
    report, history = after.split("> device_history")
    assert "com.example.tv 5.0, 2 links on 2 boxes" in report
    assert "Boxes: demo-lab/kitchen, demo-lab/lobby" in report
    links = [line.split()[0] for line in report.splitlines() if "the app accepts" in line]
    assert links == ["exampletv://watch/42", "exampletv://watch/77"]
    assert "filters_lost" in history
