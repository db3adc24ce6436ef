"""Measures a pack on labelled videos. It needs no PyTorch. docs/evaluate.md is the guide."""

from beckon_build.corpora.labels import LabelError, read_labels
from beckon_build.evaluation.curve import curve_svg
from beckon_build.evaluation.evaluator import evaluate, evaluate_isolated
from beckon_build.evaluation.report import report_html
from beckon_build.evaluation.results import IsolatedResults, Results
from beckon_build.evaluation.sweep_plot import sweep_svg

__all__ = [
    "IsolatedResults",
    "LabelError",
    "Results",
    "curve_svg",
    "evaluate",
    "evaluate_isolated",
    "read_labels",
    "report_html",
    "sweep_svg",
]
