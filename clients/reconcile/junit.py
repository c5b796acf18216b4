"""A run as JUnit XML: a suite for each app with a case for each link, and a suite of gaps."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from labhand.agent.android.masking import mask_secrets
from labhand.clients.reconcile.report import Group, Link, Report
from labhand.clients.reconcile.run import Run
from labhand.protocol.results import utc_text

# XML 1.0 has no way to write these, not even as character references.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_GAPS = "reconcile"


class _Case(NamedTuple):
    suite: str
    name: str
    ending: str | None = None
    message: str = ""
    detail: str = ""


def junit_xml(run: Run, report: Report, *, strict: bool) -> bytes:
    """With `strict`, what could not be checked is an error, and otherwise it is skipped."""
    gap = "error" if strict else "skipped"
    suites: dict[str, list[_Case]] = defaultdict(list)
    for case in (*_link_cases(run, report, gap), *_gap_cases(report, gap)):
        suites[case.suite].append(case)
    root = Element("testsuites", _totals([case for cases in suites.values() for case in cases]))
    for name, cases in suites.items():
        suite = SubElement(root, "testsuite", _totals(cases), name=name)
        for case in cases:
            element = SubElement(suite, "testcase", classname=name, name=_legal(case.name))
            if case.ending:
                ending = SubElement(element, case.ending, message=_legal(case.message))
                ending.text = _legal(case.detail)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _link_cases(run: Run, report: Report, gap: str) -> Iterator[_Case]:
    """Links that differ only in a credential look alike, so they share a case."""
    masked = {link.uri: mask_secrets(link.uri) for link in run.links}
    distinct = {(found.share.package, found.verdicts) for found in run.findings}
    accepted = {(package, masked[uri]) for package, each in distinct for uri in each.accepted}
    rejections: dict[tuple[str, str], list[tuple[Group, Link]]] = defaultdict(list)
    for group in report.rejected:
        for link in group.links:
            rejections[group.package, link.uri].append((group, link))
    for key in dict.fromkeys((link.package, masked[link.uri]) for link in run.links):
        if found := rejections.get(key):
            detail = "\n\n".join(dict.fromkeys(_explain(group, link) for group, link in found))
            yield _Case(*key, "failure", found[0][1].why, detail)
        elif key in accepted:
            yield _Case(*key)
        else:
            yield _Case(*key, gap, "It could not be judged on any box.")


def _gap_cases(report: Report, gap: str) -> Iterator[_Case]:
    ending = "error" if report.status == "nothing_checked" else None
    yield _Case(_GAPS, "something was checked", ending, report.summary)
    for group in report.unknown:
        detail = "\n".join([", ".join(group.boxes), *(f"{k.uri}: {k.why}" for k in group.links)])
        yield _Case(_GAPS, f"unknown {group.app} {group.build}", gap, group.links[0].why, detail)
    for box in report.unreachable:
        yield _Case(_GAPS, f"unreachable {box.box}", gap, box.why, ", ".join(box.packages))
    for selector, number in Counter(link.selector for link in report.unmatched).items():
        yield _Case(_GAPS, f"selector {selector}", gap, f"It picks no box. Links: {number}.")
    for warning in report.warnings:
        yield _Case(_GAPS, f"{warning.kind} {warning.subject}", gap, warning.text)


def _explain(group: Group, link: Link) -> str:
    facts = {
        "App": group.app,
        "Build": group.build,
        "Title": link.title,
        "Why": link.why,
        "Nearest filter": link.nearest,
        "Since": group.since and utc_text(group.since),
        "Boxes": ", ".join(group.boxes),
        "Not confirmed live": ", ".join(group.unconfirmed),
    }
    return "\n".join(f"{name}: {value}" for name, value in facts.items() if value)


def _totals(cases: list[_Case]) -> dict[str, str]:
    endings = Counter(case.ending for case in cases)
    return {
        "tests": str(len(cases)),
        "failures": str(endings["failure"]),
        "errors": str(endings["error"]),
        "skipped": str(endings["skipped"]),
    }


def _legal(text: str) -> str:
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
