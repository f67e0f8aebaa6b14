"""The table that whole fits are measured on."""

import numpy as np
import pandas as pd


def frame_with_categories(*levels, n=10**6):
    """Eight numeric columns, and categories whose labels are not listed in sorted order."""
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{j}": generator.standard_normal(n) for j in range(8)})
    y = frame.to_numpy() @ generator.standard_normal(8) + generator.standard_normal(n)
    for j, count in enumerate(levels):
        codes = generator.integers(count, size=n)
        frame[f"c{j}"] = pd.Categorical.from_codes(codes, [f"level{k}" for k in range(count)])
        y += generator.standard_normal(count)[codes]
    return frame, y
