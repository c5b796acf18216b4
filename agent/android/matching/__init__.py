"""Android's intent matching, from an app's filters alone.

From all pages of an app_links answer:

    rows = msgspec.convert(data["filters"], list[LinkFilter])
    Matcher(row.as_filter() for row in rows).judge("exampletv://watch/42")
"""

from labhand.agent.android.matching.link import Link, parse_link
from labhand.agent.android.matching.matcher import Judgement, Matcher, Verdict
from labhand.agent.android.matching.misses import Part
from labhand.agent.android.matching.rows import LinkFilter

__all__ = ["Judgement", "Link", "LinkFilter", "Matcher", "Part", "Verdict", "parse_link"]
