"""Which version of an app is on each box: python app_versions.py PACKAGE [AGENT_CONFIG]"""

import sys

from labhand.clients import Lab


def boxes(lab):
    cursor = None
    while True:
        page = lab.call("list_devices", cursor=cursor)
        if page.outcome != "answered":
            sys.exit(page.summary)
        yield from (f"{box['host']}/{box['serial']}" for box in page.data["devices"])
        if not (cursor := page.next_cursor):
            return


def main(package, agent_config=None):
    with Lab(agent_config=agent_config) as lab:
        for box in boxes(lab):
            result = lab.call("app_info", device=box, package=package)
            if result.outcome != "answered":
                print(f"{box}: unknown ({result.error.code})")
            else:
                print(f"{box}: {result.data['version_name'] or 'not installed'}")


main(*sys.argv[1:])
