"""The page of a study: a section for each finding, with its claim's own figures if it has any."""

from collections.abc import Mapping
from dataclasses import replace

from jaxera.claims.claim import Claim
from jaxera.claims.conclusions import conclusion
from jaxera.claims.lesson import player_of
from jaxera.claims.study import Finding, Study
from jaxera.report.charts import counted
from jaxera.report.parts import Exhibit, Page, Section
from jaxera.report.style import drawing


def study_page(study: Study, built_in: Mapping[str, type[Claim]]) -> Page:
    """`built_in` has the claims of the findings' family. A user's claim is drawn as a sweep."""
    sections = [section_of(finding, built_in) for finding in study.findings]
    first = study.findings[0]
    return replace(page_of(sections, _claim_of(first, built_in).subject), summary=first.summary)


@drawing()
def section_of(finding: Finding, built_in: Mapping[str, type[Claim]]) -> Section:
    runs, claim = finding.results, _claim_of(finding, built_in)
    exhibit = Exhibit() if runs is None else claim.exhibit(runs)
    sentence = conclusion(finding.checks, claim.deciding, exhibit)
    return Section(finding.name, exhibit, finding, runs, sentence, player_of(claim))


def page_of(sections: list[Section], subject: str = Claim.subject) -> Page:
    title = f"{counted(len(sections), 'claim')} about {subject}, tested{_on_seeds(sections)}"
    return Page(title, sections)


def _claim_of(finding: Finding, built_in: Mapping[str, type[Claim]]) -> Claim:
    if not finding.family or finding.name not in built_in:
        return Claim()
    return finding.small_claim() if finding.family == "small" else built_in[finding.name]()


def _on_seeds(sections: list[Section]) -> str:
    counts = {check.seeds for part in sections if part.finding for check in part.finding.checks}
    counts = counts or {
        part.runs.sizes.get("seed", 1) for part in sections if part.runs is not None
    }
    if len(counts) > 1:
        return f" on {min(counts):,} to {max(counts):,} seeds"
    return f" on {counted(counts.pop(), 'seed')}" if counts else ""
