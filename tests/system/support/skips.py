"""A pytest plugin: in CI a skip is a failure, unless it is for want of a GPU or of privileges.

CI installs every peer and has the recordings, so any other skip hides a test that should have run.
A skip says in its reason what it lacks, and is judged by those words.
"""

import os
import re

import pytest

EXCUSES = re.compile(r"\b(GPU|root|privileges?|namespaces?)\b")


def judge(report):
    if not report.skipped or "CI" not in os.environ or hasattr(report, "wasxfail"):
        return
    path, line, reason = report.longrepr
    if not EXCUSES.search(reason):
        report.outcome = "failed"
        report.longrepr = f"{path}:{line}: in CI this may not be skipped. {reason}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    judge((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    judge((yield).get_result())
