"""Measures a pack on labelled videos. It needs no PyTorch. docs/evaluate.md is the guide."""

from beckon_build.evaluation.curve import curve_svg
from beckon_build.evaluation.evaluator import evaluate
from beckon_build.evaluation.labels import LabelError, read_labels
from beckon_build.evaluation.report import report_html
from beckon_build.evaluation.results import Results

__all__ = ["LabelError", "Results", "curve_svg", "evaluate", "read_labels", "report_html"]
