import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def from_r():
    text = (Path(__file__).parents[1] / "reference" / "models.json").read_text()
    return {name: np.array(values) for name, values in json.loads(text).items()}


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x, z, g = rng.uniform(0, 10, 200), rng.normal(size=200), rng.choice(list("abc"), 200)
    y = np.sin(x) + z + (g == "b") + 0.3 * rng.normal(size=200)
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": g, "w": rng.uniform(0.5, 2, 200)})
