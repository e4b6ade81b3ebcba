import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_curve

from dae.data.builtin import builtin_scans
from dae.data.labelled import FrameTruth
from dae.evaluation.finding import Find, Verdict, average_precision, evaluate_finding, verdicts
from dae.index import Index
from dae.support.tables import finding_table


@given(st.lists(st.booleans(), min_size=1, max_size=30).filter(any), st.integers(0, 5))
def test_average_precision_is_the_area_under_scikit_learns_curve(right, missed):
    scores = -np.arange(len(right))
    precisions, recalls, _ = precision_recall_curve(right, scores)
    area = -np.diff(recalls) @ np.maximum.accumulate(precisions)[:-1]
    judged = [Verdict("a", *pair) for pair in zip(scores, right, strict=True)]
    objects = sum(right) + missed
    assert average_precision(judged, objects) == pytest.approx(area * sum(right) / objects)


def test_an_object_is_claimed_once_and_an_unlisted_one_counts_neither_way():
    a, b, c = np.eye(3, dtype=bool)[:, None]
    truth = FrameTruth(None, [a, b, c], ["chair", "sofa", None])
    finds = [Find(a, "chair", 0.5), Find(a, "chair", 0.9), Find(b, "chair", 0.7), Find(c, "bed", 1)]
    assert [(v.score, v.right) for v in verdicts(finds, truth, 0.5)] == [
        (0.9, True),
        (0.7, False),
        (0.5, False),
    ]


def test_a_short_run_finds_most_objects_of_new_rooms(builtin_run):
    figures = evaluate_finding(Index.open(builtin_run), builtin_scans(0, 1))
    assert figures["frames"] == 8 and figures["mask_map"][0] > 0.4 and figures["f1"] > 0.3
    assert f"F1 {figures['f1']:.3f}" in finding_table(figures)
