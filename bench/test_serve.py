"""A click in `dae serve`, over HTTP."""

from itertools import cycle

import pytest

from dae.index import Index
from tests.conftest import builtin_run  # noqa: F401
from tests.serving import MONITOR, SOFA, serving


def test_click_to_matches(race, builtin_run):  # noqa: F811
    httpx = pytest.importorskip("httpx")
    with (
        serving(Index.open(builtin_run)) as address,
        httpx.Client(base_url=f"{address}/api", timeout=60, trust_env=False) as client,
    ):
        frame, pixels = client.post("/examples/living room").json()["id"], cycle([SOFA, MONITOR])

        def click():
            answer = client.post(f"/frames/{frame}/query", json={"clicks": [next(pixels)]})
            return answer.json()["matches"]

        assert [click()[0]["label"] for _ in range(2)] == ["sofa", "monitor"]
        race("Click to 8 posed matches over HTTP, 640x480, 60 models", click, limit=0.5)
