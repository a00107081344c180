"""Verdicts for people: a self-contained page, Markdown, and a card for notebooks."""

from kgagent.report.contents import Section
from kgagent.report.records import record
from kgagent.report.writing import asset, check_report_path, verdict_html, write_report

__all__ = ["Section", "asset", "check_report_path", "record", "verdict_html", "write_report"]
